"""Refusals that carry one of OAuth's own error codes, such as `invalid_grant`."""

from carrel.errors import CarrelError


class OAuthError(CarrelError):
    """An error for an OAuth client. OAuth allows only ASCII in its text, so quote nothing that was sent."""

    def __init__(self, oauth_code: str, detail: str, hint: str) -> None:
        super().__init__("invalid_argument", detail, hint, status=400)
        self.oauth_code = oauth_code


def oauth_fields(error: CarrelError) -> dict[str, str]:
    """Any error as the fields in which OAuth reports one."""
    if isinstance(error, OAuthError):
        code = error.oauth_code
    elif error.status == 429 or error.status >= 500:
        code = "temporarily_unavailable"
    else:
        code = "invalid_request"
    return {"error": code, "error_description": f"{error.detail} {error.hint}"}
