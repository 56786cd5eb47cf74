"""The screen `/docs`, which shows the REST API in Swagger UI.

FastAPI's own page for that has an inline script, which our content security policy forbids.
"""

from starlette.responses import Response

from carrel.web import guards
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen


@screen("/docs", audience="anyone")
def api_docs(visit: PageVisit) -> Response:
    response = visit.render("api_docs.html")
    response.headers["Content-Security-Policy"] = guards.content_security_policy(
        images="'self' data:"
    )  # its styles' icons
    return response
