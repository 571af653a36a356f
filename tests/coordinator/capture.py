"""Records the bytes of TCP connections on loopback."""

import contextlib
import socket
import socketserver
import threading


@contextlib.contextmanager
def start_capture(port, streams):
    """Yields the address of a relay to loopback `port`, which appends its traffic to `streams`."""

    def copy_stream(source, sink):
        streams.append(stream := bytearray())
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                stream += data
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port), timeout=60) as upstream:
                threading.Thread(
                    target=copy_stream, args=(self.request, upstream), daemon=True
                ).start()
                copy_stream(upstream, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
