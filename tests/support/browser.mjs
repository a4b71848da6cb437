// Headless Chromium for browser.py. Each line of input is ["mouse.click", 10, 20]: a method of Playwright's
// page, or one of the commands below, and its arguments. Each gets a line of output.

import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [modules, executablePath] = process.argv.slice(2);
/** @type {import("playwright-core")} */
const { chromium } = createRequire(`${modules}/`)("playwright-core");

// speedscope draws with WebGL, which without a GPU needs the software renderer.
const browser = await chromium.launch({
  executablePath,
  args: ["--disable-quic", "--enable-unsafe-swiftshader"],
});
const viewport = { width: 1232, height: 720 };
const page = await browser.newPage({ viewport, offline: true });
page.setDefaultTimeout(20_000);
let opened = "";
/** @type {string[]} */
let problems = [];
page.on("pageerror", (error) => problems.push(`error: ${error}`));
page.on("console", (message) => message.type() === "error" && problems.push(`console: ${message.text()}`));
page.on("request", (request) => request.url() !== opened && problems.push(`request: ${request.url()}`));
page.on("dialog", (dialog) => {
  problems.push(`dialog: ${dialog.message()}`);
  dialog.dismiss();
});

/** @type {Record<string, (argument: any) => unknown>} */
const commands = {
  async open(url) {
    // A URL that differs from the last only in its fragment would not be loaded again.
    if (url.includes("#")) await page.goto("about:blank");
    await page.setViewportSize(viewport);
    await page.mouse.move(0, 0);
    [opened] = url.split("#");
    problems = [];
    await page.goto(url);
  },
  problems: () => problems,
  /** @param {number[][]} points */
  async touch(points) {
    const session = await page.context().newCDPSession(page);
    for (const [at, [x, y]] of points.entries())
      await session.send("Input.dispatchTouchEvent", {
        type: at ? "touchMove" : "touchStart",
        touchPoints: [{ x, y }],
      });
    await session.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    await session.detach();
  },
  async download(key) {
    const [download] = await Promise.all([page.waitForEvent("download"), page.keyboard.press(key)]);
    return readFile(await download.path(), "utf8");
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [path, ...args] = JSON.parse(line);
  const [name, method] = path.split(".");
  const owner = name in commands ? commands : method ? Reflect.get(page, name) : page;
  try {
    const result = await owner[method ?? name](...args);
    console.log(
      JSON.stringify({ result: /^(waitFor|screenshot|reload)/.test(name) ? null : (result ?? null) }),
    );
  } catch (error) {
    console.log(JSON.stringify({ error: `${error}\n${problems.join("\n")}` }));
  }
}
await browser.close();
