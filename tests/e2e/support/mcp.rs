//! A client of `aos mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::Project;

pub struct Client {
    server: Child,
    answers: BufReader<ChildStdout>,
}

impl Project {
    /// Starts the server, and sends it nothing yet.
    pub fn mcp_server(&self, arguments: &[&str]) -> Client {
        let mut server =
            self.command(&[&["mcp"], arguments].concat()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Client { answers: BufReader::new(server.stdout.take().unwrap()), server }
    }

    /// Starts the server, and completes the `initialize` handshake.
    pub fn mcp(&self, arguments: &[&str]) -> Client {
        let mut client = self.mcp_server(arguments);
        let greeting = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "Some Editor", "version": "1"}});
        assert_eq!(client.request("initialize", greeting)["result"]["serverInfo"]["name"], "aos");
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string());
        client
    }
}

impl Client {
    pub fn send(&mut self, line: &str) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(&json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).to_string());
        let mut answers =
            (&mut self.answers).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        answers.find(|answer| answer["id"] == method).expect("the server is alive")
    }

    /// The tool's text, or its refusal.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let answer = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let text =
            answer["result"]["content"][0]["text"].as_str().map_or_else(|| answer["error"].to_string(), String::from);
        if answer["result"]["isError"] == false { Ok(text) } else { Err(text) }
    }

    #[track_caller]
    pub fn json(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.call(tool, arguments).unwrap()).unwrap()
    }

    /// Closes the server's stdin, and returns whether it then exited with 0.
    pub fn hang_up(mut self) -> bool {
        self.server.wait().unwrap().success()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = (self.server.kill(), self.server.wait());
    }
}
