import assert from "node:assert/strict";

import { pageTest, render } from "./browsing.mjs";

const whole = (name, start, length, args) =>
  ({ ph: "X", name, pid: 1, tid: 5, ts: 1000 * start, dur: 1000 * length, args });
const job = (id, start, length) => [["b", start], ["e", start + length]]
  .map(([ph, time]) => ({ ph, name: "job", pid: 1, tid: 5, id, ts: 1000 * time }));
const url = render(JSON.stringify([
  whole("request", 0, 40), whole("request", 50, 50),
  whole("<b>query</b>", 60, 20, { user: "<i>ann</i>" }), ...job(1, 10, 30), ...job(2, 20, 30),
]), "spans.html");

/** Moves to a time in milliseconds, on a level of a strip. */
async function pointAt(page, strip, level, time) {
  const { x, y, width } = await page.locator(".spans canvas").nth(strip).boundingBox();
  await page.mouse.move(x + width * time / 100, y + 15 * level + 7);
}

pageTest("the timeline has the spans, and a click chooses one's time and thread", async page => {
  await page.setViewportSize({ width: 1280, height: 900 });
  await page.goto(url);
  await page.waitForFunction(() => !document.getElementById("loading"));
  assert.deepEqual(await page.locator(".spans > span").allTextContents(), ["spans", "async spans"]);
  await page.waitForFunction(() => {
    const canvas = document.querySelector(".spans canvas");
    const isDrawn = share =>
      canvas.getContext("2d").getImageData(canvas.width * share, 20, 1, 1).data[3] > 0;
    return isDrawn(0.78) && !isDrawn(0.3);
  });

  await pointAt(page, 1, 1, 45);
  assert.match(await page.textContent("#tooltip"), /^job30(\.0)? ms from 20 msasync/);
  await pointAt(page, 0, 1, 70);
  assert.match(await page.textContent("#tooltip"), /^<b>query<\/b>20.* 60 msuser: <i>ann<\/i>/);
  await page.mouse.down();
  await page.mouse.up();
  await page.waitForFunction(() => location.hash.includes("80000"));
  assert.match(page.url(), /from=60000/);
  assert.equal(await page.locator(".track [aria-pressed=true]").count(), 1);
});
