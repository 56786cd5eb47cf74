"""The adapters hand a model the picture itself, in the form that each provider's own types accept."""

import base64
import io

from google.genai import interactions
from google.genai.types import Part
from openai.types.responses.response_input_item import FunctionCallOutput
from PIL import Image

from carrel.client.deepagents import CarrelBackend
from tests.client.test_providers import anthropic, chat, gemini, gemini_step, responses
from tests.documents.makers import png


def test_a_picture_goes_to_each_provider_that_takes_one(sync_session):
    data = png(30, 20)
    encoded = base64.b64encode(data).decode()
    sync_session.upload("é.png", data)
    arguments = {"path": "é.png"}

    text, image = sync_session.answer(anthropic("read_file", arguments))["content"]
    assert text["text"].startswith("é.png (image/png")
    assert image == {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": encoded},
    }
    output = FunctionCallOutput.model_validate(sync_session.answer(responses("read_file", arguments))).output
    assert output[1].image_url == f"data:image/png;base64,{encoded}"
    for call in (gemini("read_file", arguments), {"functionCall": {"name": "read_file", "args": arguments}}):
        [part] = Part.model_validate(sync_session.answer(call)).function_response.parts
        assert (part.inline_data.mime_type, part.inline_data.data) == ("image/png", data)
    step = interactions.FunctionResultStep.model_validate(
        sync_session.answer(gemini_step("read_file", arguments))
    )
    assert (step.result[1].mime_type, step.result[1].data) == ("image/png", encoded)
    assert "was not sent" in sync_session.answer(chat("read_file", arguments | {"view": "image"}))["content"]
    assert sync_session.read_file("é.png", view="image")["image"] == encoded


def test_deepagents_gets_a_scaled_picture_of_the_type_that_its_name_says(sync_session):
    for name, kind in (("a.png", "PNG"), ("a.jpg", "JPEG"), ("a.webp", "WEBP")):
        sync_session.upload(name, png(4000, 40))
        content = CarrelBackend(sync_session).read(f"/{name}").file_data["content"]
        picture = Image.open(io.BytesIO(base64.b64decode(content)))
        assert (picture.format, picture.size) == (kind, (2000, 20))
