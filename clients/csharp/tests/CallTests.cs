using Cellmesh.Wire;

namespace Cellmesh.Tests;

/// <summary>Every call ends, and its caller learns whether it ran.</summary>
internal static class CallTests
{
    private static readonly Value NoArgs = Value.Map();

    public static IEnumerable<Test> All() =>
    [
        new("calls: one that is never answered times out after 30 s, unless its timeout is infinite", DefaultTimeout),
        new("calls: the default timeout does not run while away, and starts afresh at the resume", DefaultTimeoutWhileAway),
        new("calls: an explicit timeout runs on while away and through the resume", ExplicitTimeoutWhileAway),
        new("calls: only the last 1,000 that timed out are remembered", TimedOutCallsAreBounded),
        new("calls: the server's outcome reaches a call and a send", ServerOutcomes),
        new("calls: one that the SDK refuses has not run", LocalRefusals),
        new("calls: at a close, one has not run only if no connection ever had it", OutcomesAtClose),
        new("calls: a handover leaves a call unknown, and reports each send that it may have dropped", OutcomesAtHandover),
        new("calls: Dispose fails pending tasks with no further poll", DisposeFailsTasks),
        new("calls: a refusal that comes after Dispose is not taken for a send's", RefusalAfterDispose),
        new("calls: a reply that cannot be read fails its task", UnreadableReply),
        new("calls: a refused send is written to stderr only while nothing listens for it", UnheardRefusal),
    ];

    private static string Summary(Exception error) => error switch
    {
        RefusalException refusal => $"refused {refusal.Code} {refusal.Outcome}",
        ClosedException closed => $"closed {closed.Code} {closed.Outcome}",
        _ => error.ToString(),
    };

    private static string State(Task task) => task.IsCompleted ? Summary(Check.Failed<Exception>(task)) : "pending";

    private static string Thrown(Action call) => Summary(Check.Throws<Exception>(call));

    private static List<string> RefusalsOf(Client client)
    {
        var refusals = new List<string>();
        client.Refused += refusal => refusals.Add(Summary(refusal));
        return refusals;
    }

    private static void DefaultTimeout()
    {
        using var script = Script.Ready();
        var usual = script.Client.Call("Do", NoArgs);
        var endless = script.Client.Call("Do", NoArgs, Timeout.InfiniteTimeSpan);
        script.Wait(29.5);
        Check.Equal("pending", State(usual));
        script.Wait(0.5);
        Check.Equal("refused timeout Unknown", State(usual));
        script.Wait(1e6);
        Check.Equal("pending", State(endless));
    }

    private static void DefaultTimeoutWhileAway()
    {
        using var script = Script.Ready();
        var before = script.Client.Call("Do", NoArgs);
        script.Wait(20);
        script.Break();
        var during = script.Client.Call("Do", NoArgs);
        script.Wait(40);
        script.Receive(Messages.Welcome());
        script.Wait(29.5);
        Check.Same(["pending", "pending"], [State(before), State(during)]);
        script.Wait(0.5);
        Check.Same(["refused timeout Unknown", "refused timeout Unknown"], [State(before), State(during)]);
    }

    private static void ExplicitTimeoutWhileAway()
    {
        using var script = Script.Ready();
        var patient = script.Client.Call("Do", NoArgs, TimeSpan.FromSeconds(5));
        script.Break();
        var hasty = script.Client.Call("Do", NoArgs, TimeSpan.FromSeconds(1));
        script.Wait(1);
        // It has not been written, but the resume will send it.
        Check.Equal("refused timeout Unknown", State(hasty));
        script.Receive(Messages.Welcome());
        Check.Equal(2, script.Connection.Sent.Count);
        script.Wait(2.5);
        Check.Equal("pending", State(patient));
        script.Wait(0.5);
        Check.Equal("refused timeout Unknown", State(patient));
    }

    private static void TimedOutCallsAreBounded()
    {
        using var script = Script.Ready();
        var refusals = RefusalsOf(script.Client);
        for (ulong number = 1; number <= 1001; number++)
        {
            script.Client.Call("Do", NoArgs);
            script.Receive(Messages.Ran(number));
            script.Wait(30);
        }
        script.Receive(Messages.Refusal(2));
        Check.Same([], refusals);
        script.Receive(Messages.Refusal(1));
        Check.Same(["refused no Unknown"], refusals);
    }

    private static void ServerOutcomes()
    {
        (ulong, string)[] cases = [(0, "Unknown"), (1, "Ran"), (2, "NotRun"), (3, "Unknown"), ((1ul << 32) + 2, "Unknown")];
        foreach (var (wire, outcome) in cases)
        {
            using var script = Script.Ready();
            var refusals = RefusalsOf(script.Client);
            var call = script.Client.Call("Do", NoArgs);
            script.Client.Send("Do", NoArgs);
            script.Receive(Messages.Refusal(1, wire));
            script.Receive(Messages.Refusal(2, wire));
            Check.Same([$"refused no {outcome}", $"refused no {outcome}"], [State(call), .. refusals]);
        }
    }

    private static void LocalRefusals()
    {
        using var script = Script.Ready();
        var client = script.Client;
        Check.Equal("refused unknown_call NotRun", Thrown(() => client.Call("Undo", NoArgs)));
        Check.Equal("refused bad_arguments NotRun", Thrown(() => client.Call("Do", Value.Map(("it", float.NaN)))));
        Check.Equal("refused too_large NotRun", Thrown(() => client.Call("Do", Value.Map(("it", new byte[64 << 10])))));
        script.Receive(Messages.Control(1, 2));
        Check.Equal("refused not_in_control NotRun", Thrown(() => client.Call("Attack", NoArgs)));
        client.LogOut();
        Check.Equal("closed closed NotRun", Thrown(() => client.Call("Do", NoArgs)));
    }

    private static void OutcomesAtClose()
    {
        using var script = Script.Ready(new Login { ResumeFor = TimeSpan.FromSeconds(1) });
        var written = script.Client.Call("Do", NoArgs);
        script.Break();
        var writtenAtResume = script.Client.Call("Do", NoArgs);
        script.Receive(Messages.Welcome());
        script.Break();
        var kept = script.Client.Call("Do", NoArgs);
        script.Break();
        Check.Same(
            ["closed connection_lost Unknown", "closed connection_lost Unknown", "closed connection_lost NotRun"],
            [State(written), State(writtenAtResume), State(kept)]);
    }

    private static void OutcomesAtHandover()
    {
        using var script = Script.Ready();
        var refusals = RefusalsOf(script.Client);
        script.Client.Send("Do", NoArgs);
        script.Receive(Messages.Control(1, 2));
        script.Receive(Messages.FirstFrame(Part.Avatar, 2));
        script.Client.Send("Do", NoArgs);
        script.Receive(Messages.Ran(1, Part.Avatar));
        script.Client.Send("Do", NoArgs);
        var call = script.Client.Call("Do", NoArgs);
        script.Receive(Messages.Control(2, 1));
        Check.Equal("refused not_in_control Unknown", State(call));
        Check.Same(["refused not_in_control Unknown"], refusals);
    }

    private static void DisposeFailsTasks()
    {
        using var script = Script.Ready();
        var call = script.Client.Call("Do", NoArgs);
        script.Client.Dispose();
        Check.Equal("closed closed Unknown", State(call));

        using var early = new Script();
        early.Client.Dispose();
        Check.Equal("closed", Check.Failed<ClosedException>(early.LoggedIn).Code);
    }

    private static void RefusalAfterDispose()
    {
        using var script = Script.Ready();
        var refusals = RefusalsOf(script.Client);
        var call = script.Client.Call("Do", NoArgs);
        script.Client.LogOut();
        script.Client.Dispose();
        Check.Equal("closed closed Unknown", State(call));
        script.Receive(Messages.Refusal(1));
        Check.Same([], refusals);
    }

    private static void UnreadableReply()
    {
        using var script = Script.Ready();
        var call = script.Client.Call(new Unreadable());
        script.Receive(Messages.Reply(1, 5));
        Check.Equal("5", Check.Failed<FormatException>(call).Message);
    }

    private static void UnheardRefusal()
    {
        var connection = new FakeConnection([]);
        using var client = new Client(() => 0, (_, _) => connection);
        void Receive(byte[] message)
        {
            connection.Unread.Enqueue((message, 0));
            client.Poll();
        }
        client.Connect("tcp://127.0.0.1:1");
        Receive(Messages.Welcome());
        Receive(Messages.FirstFrame(Part.Base));
        client.Send("Do", NoArgs);
        client.Send("Do", NoArgs);

        var stderr = Console.Error;
        using var written = new StringWriter();
        Console.SetError(written);
        try
        {
            Receive(Messages.Refusal(1));
            RefusalsOf(client);
            Receive(Messages.Refusal(2));
        }
        finally
        {
            Console.SetError(stderr);
        }
        Check.Equal("Cellmesh: a Send was refused, and nothing listens to Refused: no:", written.ToString().Trim());
    }

    private sealed class Unreadable : ICall<int>
    {
        public string Name => "Do";

        public Value ToValue() => NoArgs;

        public int ReadReply(Value reply) => throw new FormatException(reply.ToString());
    }
}
