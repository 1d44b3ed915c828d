//! Recording what a server is asked to do.

use leasehold_testkit::Server;
use redis::Connection;

const END: &str = "the recording ends";

pub(crate) struct Monitor<'a> {
    server: &'a Server,
    connection: Connection,
}

impl<'a> Monitor<'a> {
    pub(super) fn start(server: &'a Server) -> Self {
        let mut connection = server.connection().unwrap();
        redis::cmd("MONITOR").exec(&mut connection).unwrap();
        Self { server, connection }
    }

    /// Stops, and returns the clients' commands that contain `text`. Those of scripts are left out.
    pub(crate) fn commands_naming(mut self, text: &str) -> Vec<String> {
        self.server.run(&["ECHO", END]);
        std::iter::repeat_with(|| self.connection.recv_response().unwrap())
            .map(|line| redis::from_redis_value::<String>(line).unwrap())
            .take_while(|line| !line.contains(END))
            .filter(|line| line.contains(text) && !line.contains(" lua] "))
            .collect()
    }
}
