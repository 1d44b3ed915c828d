//! A proxy that keeps its clients' connections open while its server restarts.

use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};

use crate::support::ms;

pub(super) struct Gateway {
    pub(super) url: String,
    runtime: Option<Runtime>,
}

impl Gateway {
    pub(super) fn start(server: SocketAddr) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        runtime.spawn(async move {
            let listener = TcpListener::from_std(listener).unwrap();
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(client, server));
            }
        });
        Self { url, runtime: Some(runtime) }
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

/// Ends when the client hangs up. A request that the server took with it is never answered.
async fn serve(mut client: TcpStream, server: SocketAddr) -> std::io::Result<()> {
    let (mut request, mut reply) = (vec![0; 65_536], vec![0; 65_536]);
    client.set_nodelay(true)?;
    loop {
        let Ok(mut server) = TcpStream::connect(server).await else {
            tokio::time::sleep(ms(5)).await;
            continue;
        };
        server.set_nodelay(true)?;
        loop {
            tokio::select! {
                biased;
                length = server.read(&mut reply) => match length {
                    Ok(0) | Err(_) => break,
                    Ok(length) => client.write_all(&reply[..length]).await?,
                },
                length = client.read(&mut request) => match length? {
                    0 => return Ok(()),
                    length => drop(server.write_all(&request[..length]).await),
                },
            }
        }
    }
}
