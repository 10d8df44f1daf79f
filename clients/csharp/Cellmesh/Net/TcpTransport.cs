#nullable enable

namespace Cellmesh.Net
{
    using System;
    using System.Buffers.Binary;
    using System.IO;
    using System.Net.Security;
    using System.Net.Sockets;
    using System.Threading;
    using System.Threading.Tasks;

    /// <summary>Messages over TCP or TLS. Each follows its length, which is big-endian.</summary>
    internal sealed class TcpTransport : ITransport
    {
        private const int HeaderBytes = 4;
        private readonly GateEndpoint gate;
        private readonly TcpClient socket = new TcpClient { NoDelay = true };
        private readonly byte[] chunk = new byte[16 << 10];
        private Stream stream = Stream.Null;

        public TcpTransport(GateEndpoint gate) => this.gate = gate;

        public async Task Open()
        {
            await socket.ConnectAsync(gate.Url.IdnHost, gate.Url.Port).ConfigureAwait(false);
            stream = socket.GetStream();
            if (gate.Url.Scheme != "tls") return;

            var secure = new SslStream(stream, leaveInnerStreamOpen: false, gate.CertificateCheck);
            stream = secure;
            await secure.AuthenticateAsClientAsync(gate.Url.IdnHost).ConfigureAwait(false);
        }

        public async Task<byte[]?> Read(int bytesMax, CancellationToken cancel)
        {
            if (await ReadExactly(HeaderBytes, cancel).ConfigureAwait(false) is not byte[] head) return null;

            var length = BinaryPrimitives.ReadUInt32BigEndian(head);
            if (length > bytesMax) throw new InvalidDataException($"it has {length} bytes");
            return await ReadExactly((int)length, cancel).ConfigureAwait(false);
        }

        public Task Write(byte[] message, CancellationToken cancel)
        {
            var framed = new byte[HeaderBytes + message.Length];
            BinaryPrimitives.WriteInt32BigEndian(framed, message.Length);
            message.CopyTo(framed, HeaderBytes);
            return stream.WriteAsync(framed, 0, framed.Length, cancel);
        }

        public void Dispose()
        {
            socket.Dispose();
            stream.Dispose();
        }

        /// <summary>The buffer grows as bytes arrive, so that a false length allocates little.</summary>
        private async Task<byte[]?> ReadExactly(int length, CancellationToken cancel)
        {
            using var whole = new MemoryStream(Math.Min(length, chunk.Length));
            while (whole.Length < length)
            {
                var wanted = Math.Min(length - (int)whole.Length, chunk.Length);
                var count = await stream.ReadAsync(chunk.AsMemory(0, wanted), cancel).ConfigureAwait(false);
                if (count == 0) return null;
                whole.Write(chunk, 0, count);
            }
            return whole.Capacity == length ? whole.GetBuffer() : whole.ToArray();
        }
    }
}
