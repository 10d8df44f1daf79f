using System.Collections.Concurrent;
using System.Net;
using System.Net.Sockets;

namespace Cellmesh.Tests;

/// <summary>Stands between a client and a gate on loopback, and can lose bytes and break connections.</summary>
internal sealed class Proxy : IDisposable
{
    private readonly TcpListener listener = new(IPAddress.Loopback, 0);
    private readonly ConcurrentQueue<Pair> pairs = new();
    private int lostToGate;

    public Proxy(string url)
    {
        listener.Start();
        Url = new UriBuilder(url) { Port = ((IPEndPoint)listener.LocalEndpoint).Port }.ToString();
        _ = Accept(new Uri(url).Port);
    }

    public string Url { get; }
    public int BytesLostToGate => Volatile.Read(ref lostToGate);

    public void LoseWhatTheGateSends()
    {
        foreach (var pair in pairs) pair.LosesFromGate = true;
    }

    public void LoseWhatTheClientSends()
    {
        foreach (var pair in pairs) pair.LosesToGate = true;
    }

    public void Cut()
    {
        while (pairs.TryDequeue(out var pair)) pair.Dispose();
    }

    public void Dispose()
    {
        listener.Dispose();
        Cut();
    }

    private async Task Accept(int port)
    {
        while (true)
        {
            var pair = new Pair(await listener.AcceptTcpClientAsync(), new TcpClient { NoDelay = true });
            pairs.Enqueue(pair);
            await pair.Gate.ConnectAsync(IPAddress.Loopback, port);
            _ = Task.WhenAny(Carry(pair, toGate: true), Carry(pair, toGate: false))
                .ContinueWith(_ => pair.Dispose(), TaskScheduler.Default);
        }
    }

    private async Task Carry(Pair pair, bool toGate)
    {
        var from = (toGate ? pair.Client : pair.Gate).GetStream();
        var to = (toGate ? pair.Gate : pair.Client).GetStream();
        var buffer = new byte[1 << 16];
        for (int count; (count = await from.ReadAsync(buffer)) > 0;)
        {
            if (toGate && pair.LosesToGate) Interlocked.Add(ref lostToGate, count);
            else if (toGate || !pair.LosesFromGate) await to.WriteAsync(buffer.AsMemory(0, count));
        }
    }

    private sealed record Pair(TcpClient Client, TcpClient Gate) : IDisposable
    {
        public volatile bool LosesFromGate;
        public volatile bool LosesToGate;

        public void Dispose()
        {
            Client.Dispose();
            Gate.Dispose();
        }
    }
}
