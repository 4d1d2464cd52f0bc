use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::broadcast;

/// A TCP proxy whose open connections can be made to fall silent, as behind a load balancer that has lost them.
pub struct StallingProxy {
    pub address: SocketAddr,
    stall: broadcast::Sender<()>,
    _runtime: Runtime,
}

impl StallingProxy {
    pub fn start(target: SocketAddr) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_io().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, stall) = (listener.local_addr().unwrap(), broadcast::Sender::new(1));
        let sender = stall.clone();
        runtime.spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let mut stalled = sender.subscribe();
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(target).await?;
                    tokio::select! {
                        copied = tokio::io::copy_bidirectional(&mut client, &mut server) => return copied,
                        _ = stalled.recv() => {}
                    }
                    std::future::pending().await
                });
            }
        });
        Self { address, stall, _runtime: runtime }
    }

    /// New connections still work.
    pub fn stall(&self) {
        self.stall.send(()).unwrap();
    }
}
