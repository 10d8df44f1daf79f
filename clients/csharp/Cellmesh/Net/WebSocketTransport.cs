#nullable enable

namespace Cellmesh.Net
{
    using System;
    using System.IO;
    using System.Net.WebSockets;
    using System.Threading;
    using System.Threading.Tasks;

    internal sealed class WebSocketTransport : ITransport
    {
        private readonly GateEndpoint gate;
        private readonly ClientWebSocket socket = new ClientWebSocket();

        /// <summary>Cancels the handshake. Disposing of the socket does not end a handshake that hangs.</summary>
        private readonly CancellationTokenSource disposed = new CancellationTokenSource();
        private readonly byte[] chunk = new byte[16 << 10];

        public WebSocketTransport(GateEndpoint gate) => this.gate = gate;

        public async Task Open()
        {
            socket.Options.KeepAliveInterval = TimeSpan.Zero;
            if (gate.CertificateCheck is { } check) socket.Options.RemoteCertificateValidationCallback = check;
            await socket.ConnectAsync(gate.Url, disposed.Token).ConfigureAwait(false);
        }

        public async Task<byte[]?> Read(int bytesMax, CancellationToken cancel)
        {
            using var whole = new MemoryStream();
            while (true)
            {
                var piece = await socket.ReceiveAsync(new ArraySegment<byte>(chunk), cancel).ConfigureAwait(false);
                if (piece.MessageType == WebSocketMessageType.Close) return null;
                if (piece.MessageType == WebSocketMessageType.Text) throw new InvalidDataException("it is text");
                if (whole.Length + piece.Count > bytesMax) throw new InvalidDataException($"it has over {bytesMax} bytes");

                // Most messages come in one piece, and need only one copy.
                if (piece.EndOfMessage && whole.Length == 0) return chunk.AsSpan(0, piece.Count).ToArray();
                whole.Write(chunk, 0, piece.Count);
                if (piece.EndOfMessage) return whole.ToArray();
            }
        }

        public Task Write(byte[] message, CancellationToken cancel) =>
            socket.SendAsync(new ArraySegment<byte>(message), WebSocketMessageType.Binary, endOfMessage: true, cancel);

        public void Dispose()
        {
            disposed.Cancel();
            socket.Dispose();
        }
    }
}
