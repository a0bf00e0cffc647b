"""The page, in a real browser and from the keyboard."""

from qa_lightning import Documents
from tests.documents.making import BracketReader
from tests.report.test_compare import browser  # noqa: F401

TOKEN = "a-token-for-this-test"


def test_the_page_in_a_browser(serve, browser, tmp_path):  # noqa: F811
    from selenium.webdriver import ActionChains, Keys
    from selenium.webdriver.support.wait import WebDriverWait

    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return browser.execute_script(script, selector)

    def until(condition):
        WebDriverWait(browser, 60, 0.05).until(lambda _: condition())

    def type_in(field, *keys):
        until(lambda: browser.execute_script("return document.activeElement.id") == field)
        ActionChains(browser).send_keys(*keys).perform()

    def resize(width):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        return [column.rect for column in browser.find_elements("css selector", "section")]

    (folder := tmp_path / "docs").mkdir()
    (folder / "<b>.txt").write_text(f"\U0001f600 The rent is <9> <img src=x> {'long' * 40}.")
    readers = {"<i>first": BracketReader(), "second": BracketReader(declines=False)}
    client = serve(readers, Documents.open(folder), TOKEN)
    browser.get(client.url)
    type_in("token", TOKEN, Keys.ENTER)
    assert ["401" in entry["message"] for entry in browser.get_log("browser")] == [True]
    type_in("question", "Rent?", Keys.ENTER)
    until(lambda: texts("mark") == ["9", "9"])
    assert texts("h2") == list(readers) and "<9> <img src=x>" in texts("blockquote")[0]
    assert not texts("main img, main b, main i") and "<b>.txt · score 0.80" in texts(".note")[0]
    assert ["can't decline" in text for text in texts("section")] == [False, True]
    left, right = resize(1200)
    assert left["y"] == right["y"] and left["x"] < right["x"]
    upper, lower = resize(320)
    assert upper["x"] == lower["x"] and upper["y"] < lower["y"]

    ActionChains(browser).key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
    type_in(
        "from-documents",
        Keys.DOWN,
        Keys.TAB,
        "None.",
        Keys.TAB,
        Keys.TAB,
        Keys.TAB,
        Keys.SPACE,
        Keys.ENTER,
    )
    until(lambda: texts("h2, h3") == ["second", "Not found"])
    assert browser.get_log("browser") == []
    loaded = browser.execute_script(
        "return performance.getEntriesByType('resource').map(e => e.name)"
    )
    assert loaded and all(name.startswith(client.url) for name in loaded)
