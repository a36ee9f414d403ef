//! The start of a session: who we are, and the proof.

use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::certificates::end_point_hash;
use super::connection::Connection;
use super::tls;
use crate::config::{Host, Settings, Wish};
use crate::failure::Failure;

/// Gives the process id that the other end claims to have.
pub(super) fn log_in(
    connection: &mut Connection,
    settings: &Settings,
    host: &Host,
) -> Result<Option<i32>, Failure> {
    let parameters = [
        ("user", &*settings.user),
        ("database", &settings.database),
        ("application_name", &settings.application_name),
        ("client_encoding", "UTF8"),
    ];
    let options = settings.options.as_deref().map(|it| ("options", it));
    let parameters = parameters.into_iter().chain(options);
    connection.send(|buffer| frontend::startup_message(parameters, buffer))?;
    authenticate(connection, settings, host)?;
    let mut pid = None;
    loop {
        match next(connection)? {
            Message::BackendKeyData(key) => pid = Some(key.process_id()),
            Message::ReadyForQuery(_) => return Ok(pid),
            _ => {}
        }
    }
}

fn next(connection: &mut Connection) -> Result<Message, Failure> {
    loop {
        // In TLS 1.3, a server refuses a client's certificate only after the handshake.
        match connection.receive().map_err(tls::explain)? {
            Message::ErrorResponse(body) => return Err(Failure::of_response(&body)),
            Message::NoticeResponse(_) => {}
            message => return Ok(message),
        }
    }
}

fn authenticate(
    connection: &mut Connection,
    settings: &Settings,
    host: &Host,
) -> Result<(), Failure> {
    let password = || {
        settings.password(host).map_err(|why| {
            Failure::Refused(format!(
                "it wants a password: put one in ~/.pgpass, PGPASSWORD or the URL ({why})"
            ))
        })
    };
    let wish = settings.tls.channel_binding;
    let request = next(connection)?;
    let kind = match request {
        Message::AuthenticationOk => "none",
        Message::AuthenticationCleartextPassword => "password",
        Message::AuthenticationMd5Password(_) => "md5",
        Message::AuthenticationSasl(_) => "scram-sha-256",
        _ => "gss",
    };
    if !settings.logins.contains(&kind) {
        let why = format!("the login that it asks for is `{kind}`, which require_auth rules out");
        return Err(Failure::Unsupported(why));
    }
    let answer = match request {
        Message::AuthenticationSasl(offer) => {
            let can_bind = offer.mechanisms().any(|it| Ok(it == SCRAM_SHA_256_PLUS))?;
            return scram(connection, &password()?, wish, can_bind);
        }
        _ if wish == Wish::Require => return Err(unbound()),
        Message::AuthenticationOk => return Ok(()),
        Message::AuthenticationCleartextPassword => password()?,
        Message::AuthenticationMd5Password(body) => {
            md5_hash(settings.user.as_bytes(), &password()?, body.salt()).into()
        }
        _ => {
            return Err(Failure::Refused(
                "it asks for a kind of login that tenure does not have, such as GSSAPI: \
                 allow a password or a certificate in its pg_hba.conf"
                    .into(),
            ));
        }
    };
    Ok(connection.send(|buffer| frontend::password_message(&answer, buffer))?)
}

fn scram(
    connection: &mut Connection,
    password: &[u8],
    wish: Wish,
    can_bind: bool,
) -> Result<(), Failure> {
    let certificate = connection.server_certificate();
    let hash = certificate
        .filter(|_| wish != Wish::Disable)
        .and_then(end_point_hash);
    let (mechanism, binding) = match hash {
        Some(hash) if can_bind => (
            SCRAM_SHA_256_PLUS,
            ChannelBinding::tls_server_end_point(hash),
        ),
        _ if wish == Wish::Require => return Err(unbound()),
        Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
        None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
    };
    let mut scram = ScramSha256::new(password, binding);
    connection
        .send(|buffer| frontend::sasl_initial_response(mechanism, scram.message(), buffer))?;
    let Message::AuthenticationSaslContinue(challenge) = next(connection)? else {
        return Err(Failure::not_understood());
    };
    scram.update(challenge.data()).map_err(|why| {
        Failure::Unsupported(format!(
            "its SCRAM challenge cannot be met: {why}. tenure does up to 100,000 iterations, \
             so lower scram_iterations and then set the user's password again"
        ))
    })?;
    connection.send(|buffer| frontend::sasl_response(scram.message(), buffer))?;
    let Message::AuthenticationSaslFinal(proof) = next(connection)? else {
        return Err(Failure::not_understood());
    };
    let unproven = |why| {
        Failure::Refused(format!(
            "it could not prove that it knows the password: {why}"
        ))
    };
    scram.finish(proof.data()).map_err(unproven)
}

fn unbound() -> Failure {
    Failure::Refused(
        "channel_binding=require needs a server that offers SCRAM over TLS, and this one does not"
            .into(),
    )
}
