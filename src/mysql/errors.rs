//! What MySQL's errors mean for the work.

use sqlx::mysql::MySqlDatabaseError;

use crate::error::{Error, Server};

/// The driver gives these no type of their own.
const CLIENT_REFUSALS: [&str; 3] = ["invalid peer certificate", "unknown authentication plugin", "cleartext_plugin"];

fn number(error: &sqlx::Error) -> Option<u16> {
    of_server(error).map(MySqlDatabaseError::number)
}

fn of_server(error: &sqlx::Error) -> Option<&MySqlDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// Whether the server, or the user, may have no more connections.
pub fn is_out_of_connections(error: &sqlx::Error) -> bool {
    matches!(number(error), Some(1040 | 1203 | 1226))
}

/// Whether a migration met its own table, column, index or constraint.
pub fn is_already_made(error: &sqlx::Error) -> bool {
    matches!(number(error), Some(1050 | 1060 | 1061 | 3959))
}

pub fn explain(error: &sqlx::Error, address: &str) -> Error {
    let Some(server) = of_server(error) else {
        let cause = format!("{error} ({address})");
        let is_refusal =
            matches!(error, sqlx::Error::Tls(_)) || CLIENT_REFUSALS.iter().any(|text| cause.contains(text));
        return if is_refusal { Error::Denied(Server::Mysql, cause) } else { Error::Outage(Server::Mysql, cause) };
    };
    let (number, message) = (server.number(), server.message());
    let cause = format!("{message} ({address})");
    let unfit = |advice| Error::Unfit(Server::Mysql, format!("{cause}; {advice}"));
    match number {
        // An order's version or a change's id is in the ledger already, so the decision was made on old data.
        1062 => Error::Voided(format!("MySQL found a duplicate key: {message}")),
        1048 if message.contains("'used'") => Error::Voided("a customer had used a limit that was taken to be unused".into()),
        1048 if message.contains("'pool_id'") => Error::Voided("the pool is not where it was presumed to be".into()),
        1205 => Error::Busy(cause),
        1049 | 1146 => Error::Uninitialised(Server::Mysql, cause),
        1044 | 1142 | 1143 | 1227 // a missing right
        | 1045 | 1698 | 1820 | 1862 // a wrong or expired password
        | 1130 | 3118 | 3955 // a barred host or a locked account
        | 3159 // no TLS
        | 1251 | 1524 // the way of logging in, which MySQL picks at random for an unknown user
        => Error::Denied(Server::Mysql, cause),
        _ if is_out_of_connections(error) => unfit("close other clients' connections, or raise that limit"),
        1015 | 1036 | 1290 | 1792 | 1836 | 1874 => {
            unfit("it is read-only, as with read_only or innodb_read_only, so point mysql.url at the primary")
        }
        3 | 1021 | 1030 | 1037 | 1038 | 1041 | 1114 | 1135 | 1180 | 1181 | 1598 => {
            unfit("check its disk, its memory and its error log")
        }
        1053 | 1152 | 1158..=1161 | 1184 | 1317 | 3169 | 4031 // it is shutting down, or has ended the connection
        | 1047 | 1129 | 3032 | 3100 | 3101 // it is not serving for now
        | 2000..3000 | 9000..10_000 // a proxy has lost it
        => Error::Outage(Server::Mysql, cause),
        _ => Error::Unexpected(format!("MySQL gave error {number}: {message}")),
    }
}
