//! A web server on loopback for the files under `index/`.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use super::World;

impl World {
    /// Returns its address. Requests are noted in `requests`. While `outages` exists, each request
    /// gets a 503 and takes one byte off that file. It serves until the test program ends.
    pub fn serve_index(&self) -> String {
        let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.path(""));
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|stream| drop(answer(stream, &folder)))
        });
        url
    }
}

fn answer(mut stream: TcpStream, folder: &Path) -> std::io::Result<()> {
    let head: Vec<String> = BufReader::new(&stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let request: Vec<&str> = head
        .first()
        .map(|line| line.split(' ').collect())
        .unwrap_or_default();
    let [method, path, _] = request[..] else {
        return Ok(());
    };
    writeln!(
        std::fs::File::options()
            .create(true)
            .append(true)
            .open(folder.join("requests"))?,
        "{method} {path}"
    )?;
    let (page, kind) = if path.ends_with('/') {
        ("index.html", "text/html")
    } else {
        ("", "application/octet-stream")
    };
    let outages = std::fs::read(folder.join("outages")).unwrap_or_default();
    let (status, body) =
        match std::fs::read(folder.join(format!("index{}{page}", path.replace("%2B", "+")))) {
            _ if !outages.is_empty() => std::fs::write(folder.join("outages"), &outages[1..])
                .map(|()| ("503 Service Unavailable", Vec::new()))?,
            Ok(body) => ("200 OK", body),
            Err(_) => ("404 Not Found", Vec::new()),
        };
    write!(
        stream,
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    )?;
    stream.write_all(if method == "HEAD" { &[] } else { &body })
}
