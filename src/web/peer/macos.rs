//! Finds the account that owns a TCP connection on macOS, in the sysctl `net.inet.tcp.pcblist_n`, as `netstat` does.
//!
//! Each record begins with its length and its kind, and is padded to 8 bytes. A socket is an `xinpcb_n` record, an
//! `xsocket_n` and some others. The offsets are those of XNU's `netinet/in_pcb.h` and `sys/socketvar.h`, packed to 4
//! bytes.

use std::net::SocketAddr;

const XSO_SOCKET: u32 = 0x001;
const XSO_INPCB: u32 = 0x010;
/// In every record.
const KIND: usize = 4;
/// In `xinpcb_n`. An IPv4 address is the last 4 bytes of a field of 16.
const REMOTE_PORT: usize = 16;
const LOCAL_PORT: usize = 18;
const IP_VERSIONS: usize = 44;
const REMOTE_ADDRESS: usize = 60;
const LOCAL_ADDRESS: usize = 76;
const INP_IPV4: u8 = 0x1;
/// In `xsocket_n`.
const SOCKET_HANDLE: usize = 8;
const ACCOUNT: usize = 64;

/// The account whose socket is bound to `client` and connected to `server`.
#[cfg(target_os = "macos")]
pub fn account_of(client: SocketAddr, server: SocketAddr) -> Option<u32> {
    let read = |buffer: *mut u8, length: &mut usize| {
        let name = c"net.inet.tcp.pcblist_n";
        // SAFETY: `buffer` is null, which asks only for the length, or has room for `length` bytes.
        let result = unsafe { libc::sysctlbyname(name.as_ptr(), buffer.cast(), length, std::ptr::null_mut(), 0) };
        (result == 0).then_some(())
    };
    let mut length = 0;
    read(std::ptr::null_mut(), &mut length)?;
    let mut list = vec![0; length];
    read(list.as_mut_ptr(), &mut length)?;
    find_in(list.get(..length)?, client, server)
}

fn find_in(mut list: &[u8], client: SocketAddr, server: SocketAddr) -> Option<u32> {
    // The list opens with a header, which has a length and no kind.
    list = list.get(length_of(list)?..)?;
    let mut is_client_socket = false;
    loop {
        let (record, rest) = list.split_at_checked(length_of(list)?)?;
        match u32::from_ne_bytes(field(record, KIND)?) {
            XSO_INPCB => is_client_socket = ends_of(record) == Some((client, server)),
            // A connection that has lost its socket has only zeros here, which would read as root.
            XSO_SOCKET if is_client_socket && field(record, SOCKET_HANDLE)? != [0; 8] => {
                return field(record, ACCOUNT).map(u32::from_ne_bytes);
            }
            _ => {}
        }
        list = rest;
    }
}

fn length_of(record: &[u8]) -> Option<usize> {
    let length = u32::from_ne_bytes(field(record, 0)?) as usize;
    (length > 0).then(|| length.next_multiple_of(8))
}

/// The local and the remote end of an IPv4 connection, also of one from an IPv6 socket.
fn ends_of(record: &[u8]) -> Option<(SocketAddr, SocketAddr)> {
    if record.get(IP_VERSIONS)? & INP_IPV4 == 0 {
        return None;
    }
    let end = |address, port| {
        Some(SocketAddr::from((field::<4>(record, address)?, u16::from_be_bytes(field(record, port)?))))
    };
    end(LOCAL_ADDRESS, LOCAL_PORT).zip(end(REMOTE_ADDRESS, REMOTE_PORT))
}

fn field<const N: usize>(record: &[u8], offset: usize) -> Option<[u8; N]> {
    record.get(offset..offset + N)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(length: u32, kind: u32, fields: &[(usize, &[u8])]) -> Vec<u8> {
        let mut bytes = [length.to_ne_bytes(), kind.to_ne_bytes()].concat();
        bytes.resize(length.next_multiple_of(8) as usize, 0);
        for (offset, value) in fields {
            bytes[*offset..offset + value.len()].copy_from_slice(value);
        }
        bytes
    }

    fn socket(local: u16, remote: u16, handle: u8, account: u32) -> Vec<u8> {
        let (host, local, remote) = ([127, 0, 0, 1], local.to_be_bytes(), remote.to_be_bytes());
        let ends = record(104, 0x10, &[(16, &remote), (18, &local), (44, &[1]), (60, &host), (76, &host)]);
        [ends, record(104, 0x1, &[(8, &[handle]), (64, &account.to_ne_bytes())]), record(36, 0x2, &[])].concat()
    }

    #[test]
    fn only_the_clients_own_open_socket_names_its_account() {
        let header = record(24, 1, &[]);
        let sockets = [socket(4317, 40000, 1, 501), socket(40001, 4317, 0, 0), socket(40000, 4317, 2, 502)].concat();
        let list = [&header[..], &sockets, &header].concat();
        let local = |port| SocketAddr::from(([127, 0, 0, 1], port));
        let accounts = [40000, 40001, 40002].map(|port| find_in(&list, local(port), local(4317)));
        assert_eq!(accounts, [Some(502), None, None]);
        for length in 0..list.len() {
            assert_eq!(find_in(&list[..length], local(40002), local(4317)), None);
        }
    }
}
