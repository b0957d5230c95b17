// The host's side, which runs in the browser: the official bridge, and a view in a sandboxed frame.

import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

/** Resolves once the view has finished its handshake. */
window.show = async (url, hostContext) => {
  const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { id: "view" }));
  frame.sandbox = "allow-scripts";

  const bridge = new AppBridge(null, { name: "interop", version: "1" }, { serverTools: {} }, { hostContext });
  bridge.oncalltool = (params) => window.callTool(params);
  const initialized = new Promise((resolve) => (bridge.oninitialized = resolve));
  bridge.onsizechange = ({ height }) => (window.reportedHeight = height);
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  window.bridge = bridge;

  frame.src = url;
  await initialized;
};
