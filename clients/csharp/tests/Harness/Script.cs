using Cellmesh.Net;
using Cellmesh.Wire;

namespace Cellmesh.Tests;

/// <summary>A client whose connections and clock are in the test's hands.</summary>
internal sealed class Script : IDisposable
{
    public Script(Login? login = null)
    {
        Game = new Game(new Client(() => NowMicros, (_, hello) => Connection = new FakeConnection(hello)));
        LoggedIn = Client.Connect("tcp://127.0.0.1:1", login);
    }

    public Game Game { get; }
    public Client Client => Game.Client;
    public Task LoggedIn { get; }
    public FakeConnection Connection { get; private set; } = null!;
    public long NowMicros { get; set; }

    /// <summary>Logged in, as an entity whose base part takes the call <c>Do</c>.</summary>
    public static Script Ready(Login? login = null)
    {
        var script = new Script(login);
        script.Receive(Messages.Welcome());
        script.Receive(Messages.FirstFrame(Part.Base));
        return script;
    }

    public void Receive(byte[] message)
    {
        Connection.Unread.Enqueue((message, NowMicros));
        Game.Poll();
    }

    public void Wait(double seconds)
    {
        NowMicros += (long)(seconds * 1e6);
        Game.Poll();
    }

    /// <summary>Breaks the connection, and waits as long as the next attempt may take.</summary>
    public void Break()
    {
        Connection.Loss = new ClosedException("connection_lost", "");
        Game.Poll();
        Wait(1);
    }

    public void Dispose() => Game.Dispose();
}

internal sealed class FakeConnection(byte[] hello) : IConnection
{
    public byte[] Hello => hello;
    public Queue<(byte[], long)> Unread { get; } = new();
    public List<byte[]> Sent { get; } = [];
    public AckState AckState { get; private set; } = AckState.BeforeWelcome;
    public ClosedException? Loss { get; set; }
    public bool IsDisposed { get; private set; }

    public ClosedException? Take(Queue<(byte[] Bytes, long ArrivalMicros)> messages)
    {
        while (Unread.TryDequeue(out var message)) messages.Enqueue(message);
        return Loss;
    }

    public void Send(byte[] message) => Sent.Add(message);

    public void Acknowledge(AckState ackState) => AckState = ackState;

    public void Dispose() => IsDisposed = true;
}
