//! A small MQTT 5 publisher and its driver, written from the specification. It runs inside the
//! test, and the command that the exam starts only joins its pipes to it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Sender, channel};
use std::thread;
use std::time::Duration;

#[derive(Clone, Copy, Default)]
pub struct Habits {
    pub ignores_the_limit: bool,
    /// A PUBACK of 0x80 or above frees no place.
    pub leaks_on_refusal: bool,
    /// How long each PUBLISH takes to leave, after the driver has answered.
    pub delay: Duration,
    /// The driver exits at this move, or hangs.
    pub exits_at: Option<&'static str>,
    pub hangs_at: Option<&'static str>,
}

/// Serves drivers with these habits, and gives the shell command that reaches one.
pub fn command(habits: Habits) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for pipes in listener.incoming().flatten() {
            thread::spawn(move || {
                let _ = drive(&pipes, habits);
                pipes.shutdown(std::net::Shutdown::Both)
            });
        }
    });
    format!("exec 3<>/dev/tcp/127.0.0.1/{port} 4<&0; cat <&4 >&3 & exec cat <&3")
}

enum Input {
    Queued,
    Puback(u8),
}

fn drive(mut pipes: &TcpStream, habits: Habits) -> io::Result<()> {
    let (mut address, mut client) = (String::new(), None);
    for line in BufReader::new(pipes).lines() {
        let line = line?;
        let words: Vec<_> = line.split(' ').collect();
        if habits.exits_at == Some(words[0]) {
            break;
        }
        if habits.hangs_at == Some(words[0]) {
            io::copy(&mut pipes, &mut io::sink())?;
        }
        let mut answer = "ok\n";
        match words[..] {
            ["exam", "1", "mqtt5", host, port] => address = format!("{host}:{port}"),
            ["connect", _] => client = Some(connect(&address, habits)?),
            ["publish", "1"] => client.as_ref().unwrap().send(Input::Queued).unwrap(),
            ["sync"] => {}
            _ => answer = "no only <QoS 1> & \x1b[2J\n",
        }
        pipes.write_all(answer.as_bytes())?;
    }
    Ok(())
}

/// The body of a packet of under 128 bytes.
fn read_packet(mut socket: &TcpStream) -> io::Result<Vec<u8>> {
    let mut header = [0; 2];
    socket.read_exact(&mut header)?;
    let mut body = vec![0; header[1].into()];
    socket.read_exact(&mut body).map(|()| body)
}

fn connect(address: &str, habits: Habits) -> io::Result<Sender<Input>> {
    let mut socket = TcpStream::connect(address)?;
    socket.write_all(b"\x10\x0e\0\x04MQTT\x05\0\0\0\0\0\x01c")?;
    let mut quota = match read_packet(&socket)?[3..] {
        [0x21, high, low] if !habits.ignores_the_limit => u32::from_be_bytes([0, 0, high, low]),
        _ => 65_535,
    };
    let (inputs, received) = channel();
    let (reader, acks) = (socket.try_clone()?, inputs.clone());
    thread::spawn(move || {
        while let Ok(puback) = read_packet(&reader) {
            let _ = acks.send(Input::Puback(puback.get(2).copied().unwrap_or(0)));
        }
    });
    thread::spawn(move || -> io::Result<()> {
        // Its identifiers are not the scenarios' 1, 2, 3.
        let (mut waiting, mut id) = (0, 900_u16);
        for input in received {
            match input {
                Input::Queued => waiting += 1,
                Input::Puback(0x80..) if habits.leaks_on_refusal => {}
                Input::Puback(_) => quota += 1,
            }
            while waiting > 0 && quota > 0 {
                thread::sleep(habits.delay);
                (waiting, quota, id) = (waiting - 1, quota - 1, id - 7);
                let [high, low] = id.to_be_bytes();
                socket.write_all(&[0x32, 6, 0, 1, b't', high, low, 0])?;
            }
        }
        Ok(())
    });
    Ok(inputs)
}
