use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};

/// Stands in for kube-proxy: hands each connection to the next replica.
pub struct ServiceProxy {
    connections: Arc<AtomicUsize>,
    replicas: Arc<Mutex<Vec<SocketAddr>>>,
    runtime: Runtime,
}

impl ServiceProxy {
    pub fn start(service: SocketAddr, replicas: Vec<SocketAddr>) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_io().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind(service)).unwrap();
        let connections = Arc::new(AtomicUsize::new(0));
        let proxy = Self { connections, replicas: Arc::new(replicas.into()), runtime };
        let (count, replicas) = (proxy.connections.clone(), proxy.replicas.clone());
        proxy.runtime.spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let turn = count.fetch_add(1, Ordering::SeqCst);
                let Some(replica) = replicas.lock().unwrap().iter().cycle().nth(turn).copied() else {
                    continue;
                };
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(replica).await?;
                    client.set_nodelay(true).and(server.set_nodelay(true))?;
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
        proxy
    }

    /// Connections that are open stay where they are.
    pub fn route_to(&self, replicas: Vec<SocketAddr>) {
        *self.replicas.lock().unwrap() = replicas;
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}
