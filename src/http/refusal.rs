//! Every answer that is an error: `{"error": "…"}`, and for a bad event also its dead letter's `code` and `message`.

use std::error::Error as _;

use axum::{
    Json,
    extract::rejection::QueryRejection,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::{
    domain::{Code, Id, Invalid},
    error::Error,
    worker::Unavailable,
};

pub struct Refusal {
    pub status: StatusCode,
    message: String,
    code: Option<Code>,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), code: None }
    }

    pub fn unknown(kind: &str, id: &Id) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {kind} \"{id}\""))
    }

    pub fn body(&self) -> Value {
        match self.code {
            Some(code) => json!({"error": self.message, "code": code.to_string(), "message": self.message}),
            None => json!({"error": self.message}),
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let will_pass = error.server().is_some() || matches!(error, Error::Busy(_));
        let status = if will_pass { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::INTERNAL_SERVER_ERROR };
        Self::new(status, error.to_string())
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        let problem = rejection.source().map_or_else(|| rejection.body_text(), ToString::to_string);
        Self::new(StatusCode::BAD_REQUEST, format!("bad parameter: {problem}"))
    }
}

impl From<Unavailable> for Refusal {
    fn from(why: Unavailable) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, why.to_string())
    }
}

impl From<Invalid> for Refusal {
    fn from(Invalid { code, message, .. }: Invalid) -> Self {
        let status = if code == Code::Conflict { StatusCode::CONFLICT } else { StatusCode::UNPROCESSABLE_ENTITY };
        Self { status, message, code: Some(code) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.body())).into_response();
        let (name, value) = match self.status {
            StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
