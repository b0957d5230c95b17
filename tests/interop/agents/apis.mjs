// The model APIs that the clients speak, each as far as tool calls need it.
//
//   tools(request)        what the model is offered: [{ name, schema, isStrict }]
//   result(request, id)   what the model is told of a call, if it has ended
//   reply(request, call)  a whole `body` and its stream of `events`; without a call, the model stops

const FAREWELL = "Done.";

const responses = {
  path: /\/responses$/,

  tools({ tools = [], input }) {
    // Codex lists some tools among the input, and groups a server's tools in a namespace.
    const listed = [...tools, ...[input].flat().flatMap((item) => item.tools ?? [])];
    const flat = listed.flatMap((tool) => tool.tools?.map((member) => ({ ...member, namespace: tool.name })) ?? [tool]);
    const named = flat.filter(({ name }) => name);
    return named.map(({ name, namespace, parameters, strict }) => ({ name, namespace, schema: parameters, isStrict: strict }));
  },

  result: ({ input }, id) => [input].flat().find((item) => item.call_id === id && "output" in item)?.output,

  reply({ model }, call) {
    const text = { type: "output_text", text: FAREWELL, annotations: [] };
    let item = { type: "message", id: "message", role: "assistant", status: "completed", content: [text] };
    if (call) {
      const { id, tool, args } = call;
      const isProgram = typeof args === "string";
      const payload = isProgram ? { type: "custom_tool_call", input: args } : { type: "function_call", arguments: JSON.stringify(args) };
      item = { id: `item_${id}`, call_id: id, name: tool.name, namespace: tool.namespace, status: "completed", ...payload };
    }
    const body = { id: "response", object: "response", created_at: 0, model, status: "completed", output: [item] };
    const events = [
      { type: "response.created", response: { ...body, status: "in_progress", output: [] } },
      { type: "response.output_item.done", output_index: 0, item },
      { type: "response.completed", response: body },
    ];
    return { body, events };
  },
};

const chatCompletions = {
  path: /\/chat\/completions$/,

  tools: ({ tools = [] }) => tools.map(({ function: tool }) => ({ name: tool.name, schema: tool.parameters, isStrict: tool.strict })),

  result({ messages }, id) {
    // A tool's message holds only text, so clients put an image in a user's message after it.
    const at = messages.findIndex((message) => message.tool_call_id === id);
    return at < 0 ? undefined : messages.slice(at).map(({ content }) => content);
  },

  reply({ model }, call) {
    const message = { role: "assistant", content: call ? null : FAREWELL };
    if (call) {
      const invocation = { name: call.tool.name, arguments: JSON.stringify(call.args) };
      message.tool_calls = [{ index: 0, id: call.id, type: "function", function: invocation }];
    }
    const choice = { index: 0, finish_reason: call ? "tool_calls" : "stop" };
    const envelope = { id: `completion_${call?.id}`, created: 1, model };
    return {
      body: { ...envelope, object: "chat.completion", choices: [{ ...choice, message }] },
      events: [{ ...envelope, object: "chat.completion.chunk", choices: [{ ...choice, delta: message }] }],
    };
  },
};

const gemini = {
  path: /:(generateContent|streamGenerateContent)/,

  tools({ tools = [] }) {
    const declared = tools.flatMap((group) => group.functionDeclarations ?? []);
    return declared.map(({ name, parametersJsonSchema }) => ({ name, schema: parametersJsonSchema }));
  },

  result({ contents }, id) {
    const { parts } = contents.at(-1);
    if (!parts.some((part) => part.functionResponse?.id.includes(id))) return undefined;
    return parts.map((part) => part.functionResponse?.response ?? part);
  },

  reply(_request, call) {
    const part = call ? { functionCall: { id: call.id, name: call.tool.name, args: call.args } } : { text: FAREWELL };
    const body = { candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] };
    return { body, events: [body] };
  },
};

const messages = {
  path: /\/v1\/messages(\?|$)/,

  tools: ({ tools = [] }) => tools.map(({ name, input_schema }) => ({ name, schema: input_schema })),

  result({ messages }, id) {
    const blocks = messages.flatMap(({ content }) => content);
    const at = blocks.findIndex((block) => block.tool_use_id === id);
    // Copilot CLI puts an image after the result.
    return at < 0 ? undefined : [blocks[at].content ?? "", ...blocks.slice(at).filter(({ type }) => type === "image")];
  },

  reply({ model }, call) {
    const block = call ? { type: "tool_use", id: call.id, name: call.tool.name, input: {} } : { type: "text", text: "" };
    const delta = call ? { type: "input_json_delta", partial_json: JSON.stringify(call.args) } : { type: "text_delta", text: FAREWELL };
    const stop_reason = call ? "tool_use" : "end_turn";
    const message = { id: `message_${call?.id}`, type: "message", role: "assistant", model, usage: { input_tokens: 1, output_tokens: 1 } };
    return {
      body: { ...message, stop_reason, content: [call ? { ...block, input: call.args } : { ...block, text: FAREWELL }] },
      events: [
        { type: "message_start", message: { ...message, content: [] } },
        { type: "content_block_start", index: 0, content_block: block },
        { type: "content_block_delta", index: 0, delta },
        { type: "content_block_stop", index: 0 },
        { type: "message_delta", delta: { stop_reason }, usage: message.usage },
        { type: "message_stop" },
      ],
    };
  },
};

export const APIS = [responses, chatCompletions, gemini, messages];
