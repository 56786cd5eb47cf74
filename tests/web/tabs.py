"""One tab of Chromium or of Firefox behind the same few methods, and a connection to the site that can be cut."""

import re
import shutil
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from tests.support.needs import missing
from tests.support.server import wait_until

_FIREFOX_OFF_THE_NETWORK = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
}


class Line(socketserver.ThreadingTCPServer):
    """Passes connections on to the site, until it is `cut`."""

    daemon_threads = True

    def __init__(self, site_url):
        super().__init__(("127.0.0.1", 0), None)
        self.url, self._port = f"http://127.0.0.1:{self.server_address[1]}", urlsplit(site_url).port
        self.is_cut, self._open = False, []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def finish_request(self, near, _):
        self._open.append(near)
        if self.is_cut:
            return
        with socket.create_connection(("127.0.0.1", self._port)) as far:
            back = threading.Thread(target=_pass_on, args=[far, near], daemon=True)
            back.start()
            _pass_on(near, far)
            back.join()

    def cut(self):
        self.is_cut = True
        while self._open:
            _hang_up(self._open.pop())

    def server_close(self):
        self.shutdown()
        self.cut()
        super().server_close()


def _pass_on(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    _hang_up(target)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _control(label):
    return f"(//button|//a|//label)[normalize-space()='{label}'][not(ancestor-or-self::*[@hidden])]"


class Tab:
    def text_box(self):
        return self.run("document.querySelector('textarea').value")

    def warns_of_leaving(self):
        return self.run("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")


class ChromiumTab(Tab):
    def __init__(self, page, line):
        self.page, self.line, self.back = page, line, page.go_back
        page.on("dialog", lambda dialog: dialog.accept())

    def open(self, address):
        self.page.goto(self.line.url + address)

    def run(self, expression):
        return self.page.evaluate(expression)

    def sees(self, words):
        self.page.get_by_text(re.compile(re.escape(words))).filter(visible=True).first.wait_for()

    def click(self, label):
        self.page.locator(f"xpath={_control(label)}").first.click()
        self.page.wait_for_load_state()

    def type_first(self, text):
        self.page.wait_for_load_state()
        self.page.locator("textarea").press("Control+Home")
        self.page.keyboard.type(text)

    def save(self):
        self.page.keyboard.press("Control+s")

    def pick(self, picker, *paths):
        self.page.locator(picker).set_input_files(paths[0] if paths[0].is_dir() else paths)


class FirefoxTab(Tab):
    def __init__(self, driver, line):
        self.driver, self.line, self.back = driver, line, driver.back

    def open(self, address):
        self.driver.get(self.line.url + address)

    def run(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def sees(self, words):
        wait_until(lambda: self.run(f"document.body?.innerText.includes({words!r})"))

    def click(self, label):
        wait_until(lambda: self.driver.find_elements("xpath", _control(label)))
        self.driver.find_element("xpath", _control(label)).click()

    def type_first(self, text):
        self._with_control("\ue011")  # Home
        self.driver.find_element("tag name", "textarea").send_keys(text)

    def save(self):
        self._with_control("s")

    def _with_control(self, key):
        wait_until(lambda: self.run("document.readyState === 'complete' && !!document.forms.editor"))
        self.driver.find_element("tag name", "textarea").send_keys("\ue009" + key)

    def pick(self, picker, *paths):
        self.driver.find_element("css selector", picker).send_keys("\n".join(map(str, paths)))


@contextmanager
def firefox():
    """Given both programs' paths, Selenium does not start its manager, which would download them."""
    from selenium import webdriver

    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not program or not driver:
        missing("Firefox or geckodriver is not installed")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    for name, value in _FIREFOX_OFF_THE_NETWORK.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as started:
        yield started
