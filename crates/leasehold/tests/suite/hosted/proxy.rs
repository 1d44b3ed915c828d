//! A proxy that knows only scripts and `PING`, as the simplest ones in front of Redis do.

use std::io::{self, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use leasehold_testkit::Server;

/// What it does about any other command.
#[derive(Clone, Copy)]
pub(super) enum Manner {
    Refuses,
    HangsUp,
    /// It confirms subscriptions, but makes none.
    DropsMessages,
}

pub(super) struct PickyProxy {
    addr: SocketAddr,
    running: Option<Arc<()>>,
}

impl PickyProxy {
    pub(super) fn start(server: &Server, manner: Manner) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (addr, upstream, running) =
            (listener.local_addr().unwrap(), server.addr(), Arc::new(()));
        let is_running = Arc::downgrade(&running);
        thread::spawn(move || {
            for client in
                listener.incoming().flatten().take_while(|_| is_running.strong_count() > 0)
            {
                thread::spawn(move || serve(&client, upstream, manner));
            }
        });
        Self { addr, running: Some(running) }
    }

    pub(super) fn url(&self) -> String {
        format!("redis://{}?restart_grace=0", self.addr)
    }
}

impl Drop for PickyProxy {
    fn drop(&mut self) {
        self.running = None;
        // Wakes the acceptor.
        let _ = TcpStream::connect(self.addr);
    }
}

fn serve(client: &TcpStream, upstream: SocketAddr, manner: Manner) -> io::Result<()> {
    let mut server = TcpStream::connect(upstream)?;
    let (mut replies, mut to_client) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut replies, &mut to_client));
    let (mut parser, mut requests) = (redis::Parser::new(), BufReader::new(client));
    while let Ok(Ok(words)) =
        parser.parse_value(&mut requests).map(redis::from_redis_value::<Vec<Vec<u8>>>)
    {
        // The server makes up the other answers too, so that they keep their order.
        let mut command = redis::Cmd::new();
        match (&words[0][..], manner) {
            (b"EVAL" | b"EVALSHA" | b"PING", _) => command.arg(&words),
            (_, Manner::HangsUp) => break,
            (b"SUBSCRIBE", Manner::DropsMessages) => {
                command.arg(&["EVAL", "return {'subscribe', ARGV[1], 1}", "0"]).arg(&words[1])
            }
            _ => command.arg("UNKNOWN"),
        };
        server.write_all(&command.get_packed_command())?;
    }
    server.shutdown(Shutdown::Both).and(client.shutdown(Shutdown::Both))
}
