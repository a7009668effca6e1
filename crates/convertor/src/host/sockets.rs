//! TCP sockets, as `/proc` shows them.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result};

const ESTABLISHED: u8 = 0x01;
const LISTENING: u8 = 0x0A;

struct Socket {
    local: SocketAddr,
    remote: SocketAddr,
    state: u8,
    inode: u64,
}

pub fn peers(pid: u32) -> Result<Vec<SocketAddr>> {
    let files =
        fs::read_dir(format!("/proc/{pid}/fd")).with_context(|| format!("cannot list the files of PID {pid}"))?;
    let inode = |file: fs::DirEntry| {
        fs::read_link(file.path()).ok()?.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    };
    let own: HashSet<u64> = files.flatten().filter_map(inode).collect();
    let connected = |socket: &Socket| socket.state == ESTABLISHED && own.contains(&socket.inode);
    Ok(table(pid)?.filter(connected).map(|socket| socket.remote).collect())
}

pub fn listeners() -> Result<Vec<SocketAddr>> {
    Ok(table(std::process::id())?.filter(|socket| socket.state == LISTENING).map(|socket| socket.local).collect())
}

fn table(pid: u32) -> Result<impl Iterator<Item = Socket>> {
    let v4 = File::open(format!("/proc/{pid}/net/tcp")).context("cannot read the table of TCP sockets")?;
    let v6 = File::open(format!("/proc/{pid}/net/tcp6")).ok();
    let lines = [v4].into_iter().chain(v6).flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    Ok(lines.filter_map(|line| parse(&line)))
}

fn parse(line: &str) -> Option<Socket> {
    let mut fields = line.split_whitespace().skip(1);
    let (local, remote) = (address(fields.next()?)?, address(fields.next()?)?);
    let state = u8::from_str_radix(fields.next()?, 16).ok()?;
    Some(Socket { local, remote, state, inode: fields.nth(5)?.parse().ok()? })
}

/// The kernel prints an address as 32-bit words in the machine's byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let word = |at: usize| u32::from_str_radix(words.get(at..at + 8)?, 16).ok().map(u32::to_ne_bytes);
    let bytes = (0..words.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let v4 = <[u8; 4]>::try_from(&*bytes).map(IpAddr::from);
    let ip = v4.or_else(|_| <[u8; 16]>::try_from(&*bytes).map(IpAddr::from)).ok()?;
    Some(SocketAddr::new(ip.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn finds_a_listener_and_a_connection_to_it() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        assert!(listeners().unwrap().contains(&address));
        assert!(!peers(std::process::id()).unwrap().contains(&address));
        let _connection = TcpStream::connect(address).unwrap();
        assert!(peers(std::process::id()).unwrap().contains(&address));
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn reads_ipv6_and_mapped_addresses() {
        assert_eq!(address("00000000000000000000000001000000:2815"), "[::1]:10261".parse().ok());
        assert_eq!(address("0000000000000000FFFF00000100007F:2815"), "127.0.0.1:10261".parse().ok());
        assert_eq!(address("0100007:2815"), None);
    }
}
