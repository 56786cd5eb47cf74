"""A Django application with notes. `python django_app.py SETTINGS ROWS` makes its tables, and fills them."""

import json
import sys
import uuid

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, models
from django.utils import timezone

settings.configure(
    DATABASES={"default": json.loads(sys.argv[1])},
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "django.contrib.sessions"],
    MIGRATION_MODULES={"contenttypes": None, "auth": None, "sessions": None},
    USE_TZ=True,
)
django.setup()
call_command("migrate", run_syncdb=True, verbosity=0)
User = django.apps.apps.get_model("auth", "User")


class Conversation(models.Model):
    id = models.UUIDField(primary_key=True)
    started_by = models.ForeignKey(User, models.CASCADE)
    title = models.CharField(max_length=200)

    class Meta:
        app_label = "assistant"


class Note(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    taken_in = models.ForeignKey(Conversation, models.CASCADE)
    last_edited_by = models.ForeignKey(User, models.SET_NULL, null=True)
    title = models.CharField(max_length=200)
    body = models.TextField()
    modified = models.DateTimeField(default=timezone.now)
    is_removed = models.BooleanField(default=False)

    class Meta:
        app_label = "assistant"


with connection.schema_editor() as editor:
    editor.create_model(Conversation)
    editor.create_model(Note)

staff = User.objects.create(username="staff")
for name, email, chat in json.loads(sys.argv[2]):
    conversation = Conversation.objects.create(
        id=chat, started_by=User.objects.create(username=name, email=email)
    )
    for body, is_removed in (("old", True), (name, False)):
        Note.objects.create(
            taken_in=conversation, last_edited_by=staff, title="Rent", body=body, is_removed=is_removed
        )
