"""Has LibreOffice save files in other formats. A macro does them all, since each start takes seconds."""

import subprocess
import tempfile
from pathlib import Path
from xml.sax.saxutils import escape

_FILTERS = {
    "doc": "MS Word 97",
    "odt": "writer8",
    "rtf": "Rich Text Format",
    "epub": "EPUB",
    "html": "HTML (StarWriter)",
    "xlsx": "Calc MS Excel 2007 XML",
    "xls": "MS Excel 97",
    "ods": "calc8",
    "pptx": "Impress MS PowerPoint 2007 XML",
    "ppt": "MS PowerPoint 97",
    "odp": "impress8",
}
_MACRO = """
Sub Save(source, target, filter, password)
  Dim loading(0) As New com.sun.star.beans.PropertyValue
  Dim saving(1) As New com.sun.star.beans.PropertyValue
  loading(0).Name = "Hidden" : loading(0).Value = True
  saving(0).Name = "FilterName" : saving(0).Value = filter
  If password <> "" Then saving(1).Name = "Password" : saving(1).Value = password
  document = StarDesktop.loadComponentFromURL(source, "_blank", 0, loading())
  document.storeToURL(target, saving())
  document.close(True)
End Sub
Sub Main
On Error Resume Next
{}
StarDesktop.terminate()
End Sub
"""
_LIBRARY = 'xmlns:library="http://openoffice.org/2000/library"'
_PROFILE = {
    "registrymodifications.xcu": '<oor:items xmlns:oor="http://openoffice.org/2001/registry">'
    '<item oor:path="/org.openoffice.Setup/Office"><prop oor:name="ooSetupInstCompleted">'
    "<value>true</value></prop></item></oor:items>",
    "basic/script.xlc": f"<library:libraries {_LIBRARY}>"
    '<library:library library:name="Standard" library:link="false"/></library:libraries>',
    "basic/Standard/script.xlb": f'<library:library {_LIBRARY} library:name="Standard">'
    '<library:element library:name="Files"/></library:library>',
}
_MODULE = (
    '<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Files">{}</script:module>'
)


def save_as(sources):
    """Each source has its name, its bytes and the names to save it as. A name with `locked` gets a password."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, calls = Path(scratch), []
        for source, data, targets in sources:
            (folder / source).write_bytes(data)
            for target in targets:
                places = [(folder / name).as_uri() for name in (source, target)]
                password = "secret" if "locked" in target else ""
                arguments = [*places, _FILTERS[target.rpartition(".")[2]], password]
                calls.append("Save " + ", ".join(f'"{each}"' for each in arguments))
        module = _MODULE.format(escape(_MACRO.format("\n".join(calls))))
        for name, text in (_PROFILE | {"basic/Standard/Files.xba": module}).items():
            (folder / "user" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "user" / name).write_text(text)
        profile = f"-env:UserInstallation={folder.as_uri()}"
        command = ["soffice", profile, "--headless", "--norestore", "macro:///Standard.Files.Main"]
        subprocess.run(command, check=True, capture_output=True, timeout=240)
        return {name: (folder / name).read_bytes() for _, _, targets in sources for name in targets}
