//! An OTLP/HTTP collector on loopback, which answers as the test says.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::eventually;

#[derive(Clone, Copy)]
pub enum Manner {
    Answers(u16),
    Hangs,
    HangsUp,
}

#[derive(Clone)]
pub struct Request {
    pub head: String,
    pub body: String,
    was_taken: bool,
}

#[derive(Clone)]
pub struct Collector {
    pub url: String,
    manner: Arc<Mutex<Manner>>,
    requests: Arc<Mutex<Vec<Request>>>,
    hanging: Arc<Mutex<Vec<TcpStream>>>,
}

impl Collector {
    pub fn that(manner: Manner) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let collector =
            Self { url, manner: Arc::new(manner.into()), requests: Arc::default(), hanging: Arc::default() };
        let serving = collector.clone();
        std::thread::spawn(move || listener.incoming().for_each(|stream| _ = serving.serve(stream.unwrap())));
        collector
    }

    /// It hangs up on those that it has kept waiting.
    pub fn now(&self, manner: Manner) {
        let mut current = self.manner.lock().unwrap();
        *current = manner;
        self.hanging.lock().unwrap().clear();
    }

    fn serve(&self, mut stream: TcpStream) -> Option<()> {
        let (mut reader, mut head) = (BufReader::new(&stream), String::new());
        while reader.read_line(&mut head).ok()? > 2 {}
        let mut body = vec![0; head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?];
        reader.read_exact(&mut body).ok()?;
        let (manner, body) = (self.manner.lock().unwrap(), String::from_utf8(body).unwrap());
        self.requests.lock().unwrap().push(Request { head, body, was_taken: matches!(*manner, Manner::Answers(200)) });
        match *manner {
            Manner::Answers(status) => write!(stream, "HTTP/1.1 {status} So\r\nContent-Length: 2\r\n\r\n{{}}").ok()?,
            Manner::Hangs => self.hanging.lock().unwrap().push(stream),
            Manner::HangsUp => {}
        }
        Some(())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Those that it took, in order. Each has its attributes, and its resource's, as keys of its own.
    pub fn spans(&self) -> Vec<Value> {
        let mut spans = Vec::new();
        for request in self.requests().iter().filter(|request| request.was_taken) {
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

    /// Waits until it has taken a span whose name starts so, and returns all that it has taken.
    #[track_caller]
    pub fn await_span(&self, name: &str) -> Vec<Value> {
        let is_it = |span: &Value| span["name"].as_str().unwrap().starts_with(name);
        eventually(&format!("the span {name:?} arrives"), || Some(self.spans()).filter(|spans| spans.iter().any(is_it)))
    }
}
