using System.Net;
using System.Net.Sockets;
using System.Net.WebSockets;
using System.Security.Cryptography;
using System.Text;
using Cellmesh.Net;

namespace Cellmesh.Tests;

/// <summary>Attempts to connect that hang, against a gate that answers a WebSocket's handshake only when the test says so.</summary>
internal sealed class RaceTests : IDisposable
{
    private const int AttemptCount = 3;
    private static readonly byte[] Hello = [1, 2, 3];
    private readonly TcpListener listener = new(IPAddress.Loopback, 0);
    private readonly List<(NetworkStream Stream, string Key)> attempts = [];
    private readonly Connection connection;

    private RaceTests()
    {
        listener.Start();
        connection = new Connection(new GateEndpoint($"ws://{listener.LocalEndpoint}/ws", null), Hello, () => 0, TimeSpan.FromSeconds(1));
    }

    public static IEnumerable<Test> All() =>
    [
        Case("a later attempt gets past those that hang", test => test.Answer(AttemptCount - 1)),
        Case("a slow first attempt still connects", test => test.Answer(0)),
        Case("disposal closes every attempt", test => test.Abandon()),
    ];

    public void Dispose()
    {
        connection.Dispose();
        listener.Dispose();
        foreach (var attempt in attempts) attempt.Stream.Dispose();
    }

    private static Test Case(string name, Action<RaceTests> run) => new($"connection: {name}", () =>
    {
        using var test = new RaceTests();
        for (var count = 0; count < AttemptCount; count++) test.AcceptAttempt();
        run(test);
    });

    private static void CheckClosedWithoutHello(NetworkStream stream)
    {
        try
        {
            Check.Equal(-1, stream.ReadByte());
        }
        catch (IOException error) when (error.InnerException is SocketException { SocketErrorCode: SocketError.ConnectionReset })
        {
            // A reset closes it too.
        }
    }

    private void AcceptAttempt()
    {
        Check.Eventually(() => listener.Pending() || connection.Take(new()) is not null);
        Check.That(listener.Pending(), "a further attempt comes");
        var stream = new NetworkStream(listener.AcceptSocket(), ownsSocket: true) { ReadTimeout = 5000 };

        using var reader = new StreamReader(stream, leaveOpen: true);
        var key = "";
        while (reader.ReadLine() is { Length: > 0 } line)
        {
            if (line.Split(": ") is ["Sec-WebSocket-Key", var value]) key = value;
        }
        attempts.Add((stream, key));
    }

    private void Answer(int winner)
    {
        var (stream, key) = attempts[winner];
#pragma warning disable CA5350 // RFC 6455 prescribes SHA-1.
        var accept = Convert.ToBase64String(SHA1.HashData(Encoding.ASCII.GetBytes(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")));
#pragma warning restore CA5350
        stream.Write(Encoding.ASCII.GetBytes(
            $"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: {accept}\r\n\r\n"));

        using var socket = WebSocket.CreateFromStream(stream, new WebSocketCreationOptions { IsServer = true });
        var buffer = new byte[64];
        var first = socket.ReceiveAsync(buffer, CancellationToken.None).GetAwaiter().GetResult();
        Check.Same(Hello, buffer.Take(first.Count));

        foreach (var loser in attempts.Where(attempt => attempt.Stream != stream)) CheckClosedWithoutHello(loser.Stream);
        Check.Equal(null, connection.Take(new()));
    }

    private void Abandon()
    {
        connection.Dispose();
        foreach (var attempt in attempts) CheckClosedWithoutHello(attempt.Stream);
    }
}
