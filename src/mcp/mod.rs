//! The server behind `aos mcp`, on stdin and stdout. Each tool reads a view, or sends a `Request` as the matching
//! command does.

mod tools;

use std::sync::Arc;

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

pub use self::tools::RootFinder;
use self::tools::{Caller, Effect, Tool};
use crate::model::text::slug;
use crate::store::ErrorReport;

const INSTRUCTIONS: &str = "aos keeps agents working toward one goal. Read `brief`, `claim` a task, do it in the folder \
that the claim names, and `submit` it; aos then runs the checks itself. Call `progress` as you go, or the claim runs out. \
Only a person approves work or answers a question.";

struct Server {
    find_root: RootFinder,
    tools: Vec<Tool>,
    is_read_only: bool,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let instructions = if self.is_read_only {
            "These tools read the state of an aos goal, and change nothing."
        } else {
            INSTRUCTIONS
        };
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("aos", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(|tool| tool.listing.clone()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.tools.iter().find(|tool| tool.listing.name == request.name) else {
            return Err(ErrorData::invalid_params(format!("there is no tool {}", request.name), None));
        };
        let client = slug(&context.client_info().map(|client| client.name).unwrap_or_default(), "guest");
        let caller = Caller { find_root: Arc::clone(&self.find_root), client };
        let call = Arc::clone(&tool.call);
        let answer = tokio::task::spawn_blocking(move || call(&caller, request.arguments.unwrap_or_default())).await;
        // An error is returned as the tool's result and not as a protocol error, so that the model sees it.
        Ok(match answer.map_err(|error| ErrorData::internal_error(error.to_string(), None))? {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(ErrorReport::of(&error).text())]),
        }
        .into())
    }
}

/// Returns when the client closes stdin.
pub fn serve(find_root: RootFinder, is_read_only: bool) -> Result<()> {
    let mut tools = tools::all();
    if is_read_only {
        tools.retain(|tool| tool.effect == Effect::Reads);
    }
    let server = Server { find_root, tools, is_read_only };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        match server.serve(rmcp::transport::stdio()).await {
            Ok(running) => running.waiting().await.map(drop).map_err(anyhow::Error::from),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    });
    // A call that waits for checks must not keep the process alive once its client has gone.
    runtime.shutdown_background();
    served
}
