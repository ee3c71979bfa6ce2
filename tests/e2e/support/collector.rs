//! An OTLP/HTTP collector on loopback, which answers as the test says.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::eventually;

/// What the collector does with a request.
#[derive(Clone, Copy)]
pub enum Behaviour {
    Answers(u16),
    Hangs,
    HangsUp,
}

#[derive(Clone)]
pub struct Request {
    pub head: String,
    pub body: String,
    was_accepted: bool,
}

#[derive(Clone)]
pub struct Collector {
    pub url: String,
    behaviour: Arc<Mutex<Behaviour>>,
    requests: Arc<Mutex<Vec<Request>>>,
    hanging: Arc<Mutex<Vec<TcpStream>>>,
}

impl Collector {
    pub fn start(behaviour: Behaviour) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let collector =
            Self { url, behaviour: Arc::new(behaviour.into()), requests: Arc::default(), hanging: Arc::default() };
        let serving = collector.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                serving.serve(stream.unwrap());
            }
        });
        collector
    }

    /// Changes the behaviour, and closes the connections that were left hanging.
    pub fn set_behaviour(&self, behaviour: Behaviour) {
        let mut current = self.behaviour.lock().unwrap();
        *current = behaviour;
        self.hanging.lock().unwrap().clear();
    }

    fn serve(&self, mut stream: TcpStream) -> Option<()> {
        let (mut reader, mut head) = (BufReader::new(&stream), String::new());
        while reader.read_line(&mut head).ok()? > 2 {}
        let mut body = vec![0; head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?];
        reader.read_exact(&mut body).ok()?;
        let (behaviour, body) = (self.behaviour.lock().unwrap(), String::from_utf8(body).unwrap());
        self.requests.lock().unwrap().push(Request {
            head,
            body,
            was_accepted: matches!(*behaviour, Behaviour::Answers(200)),
        });
        match *behaviour {
            Behaviour::Answers(status) => {
                write!(stream, "HTTP/1.1 {status} So\r\nContent-Length: 2\r\n\r\n{{}}").ok()?
            }
            Behaviour::Hangs => self.hanging.lock().unwrap().push(stream),
            Behaviour::HangsUp => {}
        }
        Some(())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// The accepted spans, in order. Each has its own and its resource's attributes as keys.
    pub fn spans(&self) -> Vec<Value> {
        let mut spans = Vec::new();
        for request in self.requests().iter().filter(|request| request.was_accepted) {
            let batch = &serde_json::from_str::<Value>(&request.body).unwrap()["resourceSpans"][0];
            for span in batch["scopeSpans"][0]["spans"].as_array().unwrap() {
                let mut flat = span.clone();
                for attribute in [span, &batch["resource"]].iter().flat_map(|it| it["attributes"].as_array().unwrap()) {
                    flat[attribute["key"].as_str().unwrap()] =
                        json!(attribute["value"].as_object().unwrap().values().next());
                }
                spans.push(flat);
            }
        }
        spans
    }

    /// Waits for a span whose name starts with `name`, and returns all accepted spans.
    #[track_caller]
    pub fn await_span(&self, name: &str) -> Vec<Value> {
        let has_name = |span: &Value| span["name"].as_str().unwrap().starts_with(name);
        eventually(&format!("the span {name:?} arrives"), || {
            Some(self.spans()).filter(|spans| spans.iter().any(has_name))
        })
    }
}
