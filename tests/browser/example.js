// Uses the support chat in Chromium: node example.js PYTHON PORT FOLDER
// The store, the uploaded file and the screenshots go in FOLDER.
import assert from "node:assert/strict";
import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const [python, port, folder] = process.argv.slice(2);
const app = fileURLToPath(new URL("../../examples/support_chat/app.py", import.meta.url));
const LAST_WORDS = "No word will be lost.";

async function startServer() {
  const options = ["--port", port, "--store", `sqlite:///${folder}/chats.db`];
  const server = spawn(python, [app, ...options], { stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  await new Promise((resolve, reject) => {
    server.stderr.on("data", (data) => (log += data).includes("running on") && resolve());
    server.on("exit", () => reject(new Error(log)));
  });
  return server;
}

let server = await startServer();
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim(),
  args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
});

try {
  const page = await browser.newPage({ viewport: { width: 960, height: 600 } });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  const button = (name) => page.getByRole("button", { name, exact: true });
  const answer = page.locator("article.assistant").last();
  const shows = (text) => answer.getByText(text).waitFor();
  const shoot = (name) => page.screenshot({ path: `${folder}/${name}.png` });

  async function send(text) {
    const before = await page.locator("article.assistant").count();
    await page.getByLabel("Message").fill(text);
    await button("Send").click();
    await page.locator("article.assistant").nth(before).waitFor({ state: "attached" });
  }

  async function checkThatAReloadShowsTheSame() {
    await button("Send").waitFor();
    const live = await page.getByRole("log").innerHTML();
    await page.reload();
    await answer.waitFor();
    await button("Send").waitFor();
    assert.equal(await page.getByRole("log").innerHTML(), live);
  }

  // Send, and reload during the answer.
  await page.goto(`http://127.0.0.1:${port}/`);
  await send("Hello");
  await shows("I am a stand-in");
  await page.reload();
  await shows(LAST_WORDS);
  assert.equal((await answer.innerText()).split("stand-in").length, 2);
  assert.equal(await page.locator("article.user").innerText(), "Hello");
  await checkThatAReloadShowsTheSame();

  // Stop.
  await send("Say it <b>again</b>.");
  await page.getByText("Say it <b>again</b>.").waitFor(); // Markup stays text.
  await shows("I am a stand-in");
  await button("Stop").click();
  await shows("Stopped");
  assert.match(await answer.innerText(), /^I am a stand-in/);
  assert.ok(!(await answer.innerText()).includes(LAST_WORDS));
  await shoot("stopped");
  await checkThatAReloadShowsTheSame();

  // Kill the server during an answer.
  await button("Try again").click();
  await page.getByText("Stopped").waitFor({ state: "detached" });
  await page.locator("article.assistant").nth(1).getByText("I am a stand-in").waitFor();
  server.kill("SIGKILL");
  await page.getByRole("alert").waitFor();
  await shoot("disconnected");
  server = await startServer();
  await button("Reload the chat").click();
  await shows(LAST_WORDS);
  assert.equal((await answer.innerText()).split("stand-in").length, 2);
  await checkThatAReloadShowsTheSame();

  // In a second chat: upload, decline, restart while a refund waits, and approve.
  await button("New chat").click();
  await page.getByText("How can we help?").waitFor();
  await page.locator("h1").screenshot({ path: `${folder}/upload.png` });
  await page.locator("input[type=file]").setInputFiles(`${folder}/upload.png`);
  await send("Here is a picture.");
  await shows("I have your file.");
  await page.getByAltText("An attached image").waitFor();
  await send("I would like a refund.");
  await shows("Handed to billing");
  await button("Decline").click();
  await shows("I have not refunded it.");
  await send("Maybe a refund.");
  await button("Approve").waitFor();
  await send("Yes, refund it after all."); // This declines the one before.
  await button("Approve").waitFor();
  await checkThatAReloadShowsTheSame();
  server.kill();
  await once(server, "exit");
  server = await startServer();
  await checkThatAReloadShowsTheSame();
  await button("Approve").click();
  await shows("It is on its way.");
  await checkThatAReloadShowsTheSame();

  // In a third: a text file, and the page on a desktop and a phone.
  await button("New chat").click();
  const receipt = { name: "receipt.txt", mimeType: "text/plain", buffer: Buffer.from("Order 1042") };
  await page.locator("input[type=file]").setInputFiles(receipt);
  await send("My lamp arrived broken.");
  await shows("I have your file.");
  await send("Can I have a refund?");
  await button("Approve").waitFor();
  await shoot("desktop");
  await page.setViewportSize({ width: 375, height: 667 });
  await shoot("phone");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
  await button("Chats").click();
  const titles = await page.getByRole("navigation").getByRole("button").allInnerTexts();
  assert.deepEqual(titles, ["My lamp arrived broken.", "Here is a picture.", "Hello"]);
  await shoot("phone-chats");
  await button("Hello").click();
  await shows(LAST_WORDS);
  assert.deepEqual(errors, []);
} finally {
  await browser.close();
  server.kill("SIGKILL");
}
