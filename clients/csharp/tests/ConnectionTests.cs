using System.Buffers.Binary;
using System.Net;
using System.Net.Sockets;
using Cellmesh.Net;
using Cellmesh.Wire;

namespace Cellmesh.Tests;

/// <summary>The background I/O, against a socket that the test holds.</summary>
internal sealed class ConnectionTests : IDisposable
{
    private static readonly TimeSpan Never = TimeSpan.FromHours(1);
    private readonly Connection connection;
    private readonly NetworkStream gate;
    private readonly Queue<(byte[] Bytes, long)> taken = new();
    private long nowMicros;

    private ConnectionTests(TimeSpan beat)
    {
        using var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        connection = new Connection(new GateEndpoint($"tcp://{listener.LocalEndpoint}", null), [1], () => Volatile.Read(ref nowMicros), beat);
        gate = new NetworkStream(listener.AcceptSocket(), ownsSocket: true) { ReadTimeout = (int)Check.Patience.TotalMilliseconds };
        Check.Same<byte>([1], Read()!);
    }

    public static IEnumerable<Test> All() =>
    [
        Case("it pings without polls, for a minute", TimeSpan.FromMilliseconds(50), test => test.PingsWithoutPolls()),
        Case("a silent gate is given up", TimeSpan.FromMilliseconds(50), test => Check.Equal("connection_lost", test.Loss())),
        Case("the first welcomed ping goes at once", Never, test => test.PingsAtTheWelcome()),
        Case("a length of 4 GiB is a bad message", Never, test => test.RefusesALength()),
        Case("what waits for a poll is bounded", Never, test => test.BoundsWhatWaits()),
    ];

    public void Dispose()
    {
        connection.Dispose();
        gate.Dispose();
    }

    private static Test Case(string name, TimeSpan beat, Action<ConnectionTests> run) => new($"connection: {name}", () =>
    {
        using var test = new ConnectionTests(beat);
        run(test);
    });

    private void PingsWithoutPolls()
    {
        for (var pings = 0; pings < 12; pings++)
        {
            Check.That(new Fields(Read()).Has(3));
            Write([]);
        }
        Volatile.Write(ref nowMicros, 61_000_000);
        Check.Eventually(() => Read() is null);
        Check.Equal("not_polled", Loss());
    }

    private void PingsAtTheWelcome()
    {
        connection.Acknowledge(new AckState([], 3, true));
        var ping = new Fields(Read()).Message(3);
        Check.Equal((3ul, 1ul), (ping.Number(3), ping.Number(4)));
    }

    private void RefusesALength()
    {
        gate.Write([0xff, 0xff, 0xff, 0xff]);
        Check.Equal("bad_message", Loss());
    }

    private void BoundsWhatWaits()
    {
        for (var count = 0; count < 32; count++) Write(new byte[1 << 20]);
        Check.Equal(null, Read());
        Check.Equal("not_polled", Loss());
        Check.Equal(32, taken.Count(message => message.Bytes.Length == 1 << 20));
    }

    private string Loss()
    {
        Check.Eventually(() => connection.Take(taken) is not null);
        return connection.Take(taken)!.Code;
    }

    /// <summary>Null once the client has hung up.</summary>
    private byte[]? Read()
    {
        try
        {
            var head = new byte[4];
            gate.ReadExactly(head);
            var message = new byte[BinaryPrimitives.ReadInt32BigEndian(head)];
            gate.ReadExactly(message);
            return message;
        }
        catch (IOException error) when (error.InnerException is not SocketException { SocketErrorCode: SocketError.TimedOut })
        {
            return null;
        }
    }

    private void Write(byte[] message) =>
        gate.Write([.. BitConverter.GetBytes(IPAddress.HostToNetworkOrder(message.Length)), .. message]);
}
