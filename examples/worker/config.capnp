# Put leat-code.wasm beside this file, and run: npx workerd serve config.capnp
using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [(name = "code", worker = .worker)],
  sockets = [(name = "http", address = "127.0.0.1:8787", http = (), service = "code")],
);

const worker :Workerd.Worker = (
  modules = [
    (name = "worker.js", esModule = embed "worker.js"),
    (name = "leat-code.wasm", wasm = embed "leat-code.wasm"),
  ],
  compatibilityDate = "2026-01-01",
);
