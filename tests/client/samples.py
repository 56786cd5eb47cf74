"""Files whose reading comes with a remark."""

NOT_UNICODE = "Der Mieter k\u00fcndigt f\u00fcr M\u00e4rz die gro\u00dfe Wohnung.\n".encode("cp1252")
WITH_A_BROKEN_ATTACHMENT = b"""From: a@example.com
Subject: Offer
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary=b

--b
Content-Type: text/plain

See the terms.
--b
Content-Type: application/pdf
Content-Disposition: attachment; filename=terms.pdf
Content-Transfer-Encoding: base64

JVBERi0xLjcKAAA=
--b--
"""
