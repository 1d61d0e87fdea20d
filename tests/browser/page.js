// A chat page without a browser, on a real client: node page.js ai6|ai7|agui
// Each line of input is [id, tab, method, ...arguments], and is answered by [id, value, error].
import { createInterface } from "node:readline";

const client = process.argv[2];
const warnings = [];
console.warn = (...words) => warnings.push(words.join(" "));
console.error = () => {}; // A tab's view has its error.

class Tab {
  toolsRun = [];
  progress = [];
  cookie = "";

  constructor(url, id, user) {
    Object.assign(this, { url, id, user });
  }

  fetch = async (url, init = {}) => {
    const headers = { ...init.headers, "x-user": this.user, cookie: this.cookie };
    const response = await fetch(url, { ...init, headers });
    const cookie = response.headers.get("set-cookie");
    if (cookie) this.cookie = cookie.includes("Max-Age=0") ? "" : cookie.split(";")[0];
    return response;
  };

  async stored() {
    return (await this.fetch(this.url + this.id)).json();
  }

  async stop() {
    await this.fetch(`${this.url}${this.id}/stop`, { method: "POST" });
  }

  shows = (text) => until(() => JSON.stringify(this.view().messages).includes(text));
  reports = () => until(() => this.progress.length);
}

async function until(condition) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 10));
}

function aiSdkTab(ai) {
  class Chat extends ai.AbstractChat {}

  return class extends Tab {
    constructor(...options) {
      super(...options);
      const progress = this.progress;
      const state = {
        status: "ready",
        messages: [],
        pushMessage(message) {
          this.messages = [...this.messages, structuredClone(message)];
        },
        replaceMessage(index, message) {
          this.messages = this.messages.with(index, structuredClone(message));
          progress.push(...message.parts.filter((part) => part.preliminary).map((p) => p.output));
        },
        snapshot: (value) => structuredClone(value),
      };
      this.chat = new Chat({
        id: this.id,
        state,
        transport: new ai.DefaultChatTransport({ api: this.url, fetch: this.fetch }),
        onToolCall: ({ toolCall }) => void this.toolsRun.push(toolCall.toolName),
      });
    }

    view() {
      const { messages, error } = this.chat;
      const status = messages.at(-1)?.metadata?.status;
      return { messages, error: error?.message ?? null, status };
    }

    async load() {
      this.chat.messages = await this.stored();
      await this.validate();
    }

    validate = () => ai.validateUIMessages({ messages: this.chat.messages.filter((m) => m.parts.length) });

    send = (text, files = []) =>
      this.chat.sendMessage({ text, files: files.map((file) => ({ type: "file", ...file })) });
    edit = (index, text) => this.chat.sendMessage({ text, messageId: this.chat.messages[index].id });
    regenerate = () => this.chat.regenerate();
    follow = () => this.chat.resumeStream();
    leave = () => this.chat.stop();

    // Sends only if the SDK's own rules for sending by itself would.
    async decide(decisions) {
      for (const part of this.chat.messages.at(-1).parts) {
        const { approved, reason, output } = decisions[part.type.replace("tool-", "")] ?? {};
        if (approved !== undefined && part.state === "approval-requested") {
          await this.chat.addToolApprovalResponse({ id: part.approval.id, approved, reason });
        } else if (output !== undefined && part.state === "input-available") {
          await this.chat.addToolOutput({ toolCallId: part.toolCallId, output });
        }
      }
      const isComplete =
        ai.lastAssistantMessageIsCompleteWithApprovalResponses(this.chat) ||
        ai.lastAssistantMessageIsCompleteWithToolCalls(this.chat);
      if (!isComplete) throw new Error("useChat would not send these decisions.");
      await this.chat.sendMessage();
    }
  };
}

function agUiTab({ HttpAgent }) {
  return class extends Tab {
    constructor(...options) {
      super(...options);
      const fetch = (url, init) =>
        this.following
          ? this.fetch(`${url}${this.id}/stream`, { signal: init.signal })
          : this.fetch(url, init);
      this.agent = new HttpAgent({ url: this.url, threadId: this.id, fetch });
    }

    view() {
      return { messages: this.agent.messages, error: this.error ?? null, status: this.status };
    }

    async load() {
      this.agent.setMessages(await this.stored());
    }

    async run(parameters = {}, following = false) {
      Object.assign(this, { following, error: null, status: "running" });
      const subscriber = {
        onRunErrorEvent: ({ event }) => void Object.assign(this, { error: event.message, status: "failed" }),
        onCustomEvent: ({ event }) => void this.progress.push(event.value.value),
        onRunFinishedEvent: ({ event }) => {
          this.status = event.metadata.status;
          const ids = event.outcome.pendingToolCallIds ?? [];
          this.toolsRun.push(...ids.map((id) => this.calls().find((c) => c.id === id).function.name));
        },
      };
      await this.agent.runAgent(parameters, subscriber).catch((error) => (this.error = error.message));
    }

    calls = () => this.agent.messages.flatMap((message) => message.toolCalls ?? []);

    send(text, files = []) {
      const media = files.map(({ url, mediaType, filename }) => ({
        type: mediaType.startsWith("image/") ? "image" : "document",
        source: { type: "data", value: url.split(",")[1], mimeType: mediaType },
        ...(filename && { metadata: { filename } }),
      }));
      const content = files.length ? [...media, { type: "text", text }] : text;
      this.agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
      const cancel = ({ id }) => ({ interruptId: id, status: "cancelled" });
      return this.run({ resume: this.agent.pendingInterrupts.map(cancel) });
    }

    edit(index, content) {
      const messages = this.agent.messages;
      this.agent.setMessages([...messages.slice(0, index), { ...messages[index], content }]);
      return this.run();
    }

    regenerate() {
      const index = this.agent.messages.findLastIndex((message) => message.role === "user");
      return this.edit(index, this.agent.messages[index].content);
    }

    follow = () => this.run({}, true);
    leave = () => this.agent.abortRun();

    decide(decisions) {
      const resume = [];
      for (const call of this.calls()) {
        const { output, ...payload } = decisions[call.function.name] ?? {};
        const interrupt = this.agent.pendingInterrupts.find((i) => i.toolCallId === call.id);
        if (interrupt) resume.push({ interruptId: interrupt.id, status: "resolved", payload });
        const isAnswered = this.agent.messages.some((message) => message.toolCallId === call.id);
        if (output !== undefined && !isAnswered) {
          const content = JSON.stringify(output);
          this.agent.addMessage({ id: crypto.randomUUID(), role: "tool", toolCallId: call.id, content });
        }
      }
      return this.run({ resume });
    }
  };
}

const Kind = client === "agui" ? agUiTab(await import("@ag-ui/client")) : aiSdkTab(await import(client));
const tabs = new Map();

async function perform(name, method, ...parameters) {
  if (method === "open") tabs.set(name, new Kind(...parameters));
  const tab = tabs.get(name);
  if (method !== "open") await tab[method](...parameters);
  return { ...tab.view(), toolsRun: tab.toolsRun, progress: tab.progress, warnings: warnings.splice(0) };
}

const answer = (...fields) => process.stdout.write(JSON.stringify(fields) + "\n");
for await (const line of createInterface({ input: process.stdin })) {
  const [id, ...command] = JSON.parse(line);
  perform(...command).then(
    (view) => answer(id, view, null),
    (error) => answer(id, null, error.stack),
  );
}
process.exit();
