using System.Numerics;
using Cellmesh.Wire;

namespace Cellmesh.Tests;

/// <summary>What this SDK promises beyond the shared vectors.</summary>
internal static class ClientTests
{
    private static readonly Value NoArgs = Value.Map();

    public static IEnumerable<Test> All() =>
    [
        new("client: ready comes once after the login and once after each Control", ReadyComesOnce),
        new("client: a refused call takes no number", RefusedCallsTakeNoNumber),
        new("client: unconfirmed calls are bounded", UnconfirmedCallsAreBounded),
        new("client: a call times out, and its late refusal is dropped", CallsTimeOut),
        new("client: a callback that throws costs no other", ThrowingCallbacks),
        new("client: a handler can be removed", HandlersCanBeRemoved),
        new("client: a change keeps its value through later edits", ChangesKeepTheirValues),
        new("client: it gives up resuming, and fails what waits", GivesUp),
        new("client: a login that breaks is not tried again", BrokenLogin),
        new("client: a logout ends without the gate's help", LogoutEnds),
        new("client: misuse throws", Misuse),
    ];

    private static string Refusal(Script script, Value args, string name = "Do") =>
        Check.Throws<RefusalException>(() => script.Client.Send(name, args)).Code;

    private static Value Args(Value only) => Value.Map(("it", only));

    private static void ReadyComesOnce()
    {
        using var script = Script.Ready();
        var account = script.Client.Account;
        script.Receive(Messages.FirstFrame(Part.Base));
        script.Receive(Messages.Control(1, 2));
        Check.Equal("not_in_control", Refusal(script, NoArgs, "Attack"));
        script.Receive(Messages.FirstFrame(Part.Avatar, 2));
        script.Break();
        script.Receive(Messages.Welcome());
        script.Receive(Messages.FirstFrame(Part.Avatar, 2));
        script.Receive(Messages.Control(2, 1));
        Check.Same(["ready Kind1", "ready Kind2", "interrupted connection_lost", "resumed", "ready Kind1"], script.Game.Heard);
        Check.Equal(account, script.Client.Player);
    }

    private static void RefusedCallsTakeNoNumber()
    {
        using var script = Script.Ready();
        Check.Equal("unknown_call", Refusal(script, NoArgs, "Undo"));
        Check.Equal("too_large", Refusal(script, Args(new byte[64 << 10])));
        Value[] bad = [float.NaN, double.NegativeInfinity, BigInteger.Pow(2, 128), -BigInteger.Pow(2, 127) - 1,
            Value.List(Enumerable.Repeat(Value.Nil, 4097))];
        foreach (var value in bad) Check.Equal("bad_arguments", Refusal(script, Args(value)));
        script.Client.Send("Do", NoArgs);
        Check.Equal(1ul, new Fields(script.Connection.Sent.Single()).Message(2).Number(2));
    }

    private static void UnconfirmedCallsAreBounded()
    {
        using var script = Script.Ready();
        for (var count = 0; count < 1000; count++) script.Client.Send("Do", NoArgs);
        Check.Equal("too_many_calls", Refusal(script, NoArgs));
        script.Receive(Messages.Ran(1000));
        for (var count = 0; count < 14; count++) script.Client.Send("Do", Args(new byte[60_000]));
        Check.Equal("too_many_calls", Refusal(script, Args(new byte[60_000])));
    }

    private static void CallsTimeOut()
    {
        using var script = Script.Ready();
        var (hasty, patient) =
            (script.Game.Watch(script.Client.Call("Do", NoArgs, TimeSpan.FromSeconds(2))), script.Client.Call("Do", NoArgs));
        script.Wait(1.9);
        Check.That(!hasty.IsCompleted);
        script.Wait(0.2);
        Check.Equal("timeout", Check.Failed<RefusalException>(hasty).Code);
        script.Receive(Messages.Refusal(1));
        Check.That(!patient.IsCompleted && !script.Game.Heard.Contains("refused no"));
    }

    private static void ThrowingCallbacks()
    {
        using var script = Script.Ready();
        script.Client.Handle("Boom", _ => script.Client.Poll());
        script.Connection.Unread.Enqueue((Messages.Call("Boom"), 0));
        Check.Throws<InvalidOperationException>(() => script.Receive(Messages.Notice("after")));
        Check.That(script.Game.Heard.Contains("notice after") && script.Client.IsConnected);
        script.Game.Poll();
    }

    private static void HandlersCanBeRemoved()
    {
        using var script = Script.Ready();
        var heard = new List<int>();
        var first = script.Client.Handle("Hi", _ => heard.Add(1));
        script.Client.Handle("Hi", _ => heard.Add(2));
        script.Receive(Messages.Call("Hi"));
        first.Dispose();
        script.Receive(Messages.Call("Hi"));
        Check.Same([1, 2, 2], heard);
    }

    private static void ChangesKeepTheirValues()
    {
        using var script = Script.Ready();
        var after = new List<Value?>();
        script.Client.Changed += (_, change) => after.Add(change.After);
        script.Receive(Messages.Update([.. Packer.Pack(Value.List([0, Value.List([])])),
            .. Packer.Pack(Value.List([0, 0, "sword"]))]));
        Check.Same([Value.List([]), "sword"], after);
        Check.Equal(Value.Map(("items", Value.List(["sword"]))), script.Client.Account!.Get("Bag"));
    }

    private static void GivesUp()
    {
        using var script = Script.Ready(new Login { ResumeFor = TimeSpan.FromSeconds(5) });
        var reply = script.Game.Watch(script.Client.Call("Do", NoArgs));
        for (var attempt = 0; attempt < 5; attempt++) script.Break();
        Check.That(!reply.IsCompleted && !script.Client.IsConnected);
        script.Break();
        Check.Same(["ready Kind1", "interrupted connection_lost", "completed", "closed connection_lost"], script.Game.Heard);
        Check.Equal("connection_lost", Check.Failed<ClosedException>(reply).Code);
        Check.Equal("connection_lost", Check.Throws<ClosedException>(() => script.Client.Send("Do", NoArgs)).Code);
    }

    private static void BrokenLogin()
    {
        using var script = new Script();
        script.Break();
        Check.Equal("connection_lost", Check.Failed<ClosedException>(script.LoggedIn).Code);
    }

    private static void LogoutEnds()
    {
        using var script = Script.Ready();
        script.Client.LogOut();
        script.Client.Dispose();
        Check.That(new Fields(script.Connection.Sent.Single()).Has(4) && !script.Connection.IsDisposed);
        Check.Throws<ClosedException>(() => script.Client.Send("Do", NoArgs));
        script.Wait(2);
        Check.That(script.Game.End?.Code == "closed" && script.Connection.IsDisposed);
    }

    private static void Misuse()
    {
        using var script = new Script();
        Check.Throws<InvalidOperationException>(() => script.Client.Send("Do", NoArgs));
        Check.Throws<InvalidOperationException>(() => script.Client.Connect("tcp://127.0.0.1:1"));
        using var client = new Client();
        foreach (var url in new[] { "", "127.0.0.1:1", "http://127.0.0.1:1", "tcp://127.0.0.1" })
        {
            Check.Throws<ArgumentException>(() => client.Connect(url));
        }
    }
}
