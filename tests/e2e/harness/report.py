"""The HTML report in a browser, as its user sees and handles it."""

import json

# In pixels: the height of a row of the flame graph.
_BOX_HEIGHT = 22


class Report:
    """Elements are named by a CSS selector, and if need be by text that they hold."""

    def __init__(self, browser, path=None, fragment=""):
        """Without a path, it is the page that is open already."""
        self.browser = browser
        if path:
            browser.open("about:blank")
            browser.open(path.as_uri() + fragment)
        browser.wait_for("document.querySelector('section') != null")

    def texts(self, selector):
        """What each element shows, with single spaces."""
        script = f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => e.innerText)"
        return [" ".join(text.split()) for text in self.browser.evaluate(script)]

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def table(self, label):
        """Each row, as a list of what its cells show."""
        rows = self.browser.evaluate(
            f"""[...document.querySelectorAll('table[aria-label^="{label}"] tbody tr')]
                .map((row) => [...row.cells].map((cell) => cell.innerText))"""
        )
        return [[" ".join(cell.split()) for cell in row] for row in rows]

    def box(self, selector, text=""):
        """Scrolls to the first such element, and returns its place, or its first line's."""
        return self.browser.evaluate(
            f"""{{
                const found = [...document.querySelectorAll({json.dumps(selector)})]
                    .find((element) => element.innerText.includes({json.dumps(text)}));
                found.scrollIntoView({{block: "nearest"}});
                found.getClientRects()[0].toJSON();
            }}"""
        )

    def click(self, selector, text=""):
        box = self.box(selector, text)
        self.browser.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def drag(self, selector, start, end):
        """Drags between two fractions of the element's width."""
        box = self.box(selector)
        start_x, end_x = (box["x"] + box["width"] * share for share in (start, end))
        self.browser.drag(start_x, box["y"] + box["height"] / 2, end_x)

    def flame_point(self, row, share):
        """The place in that row of the flame graph, at that fraction of its width."""
        box = self.box(".flame canvas")
        return box["x"] + box["width"] * share, box["y"] + (row + 0.5) * _BOX_HEIGHT

    def flame_tip(self, row, share):
        self.browser.hover(*self.flame_point(row, share))
        return self.text(".tooltip")

    def colour_at(self, canvas, x_share, y_share):
        """The name in the style sheet of the colour that the canvas has there."""
        return self.browser.evaluate(
            f"""{{
                const canvas = document.querySelector({json.dumps(canvas)});
                const [x, y] = [canvas.width * {x_share}, canvas.height * {y_share}];
                const rgb = [...canvas.getContext("2d").getImageData(x, y, 1, 1).data.slice(0, 3)];
                const hex = "#" + rgb.map((part) => part.toString(16).padStart(2, 0)).join("");
                [...document.documentElement.computedStyleMap()]
                    .filter(([, value]) => String(value) == hex).map(([name]) => name.slice(2));
            }}"""
        )

    def press(self, *keys):
        for key in keys:
            self.browser.press(key)

    def back(self):
        self.browser.evaluate(
            """new Promise((done) => {
                addEventListener("popstate", () => done(), {once: true});
                history.back();
            })"""
        )

    @property
    def fragment(self):
        return self.browser.evaluate("location.hash")

    @property
    def status(self):
        return self.text("[role=status]")
