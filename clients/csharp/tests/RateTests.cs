using Cellmesh.Wire;

namespace Cellmesh.Tests;

/// <summary>Calls beyond the gate's rate are refused here, so that a burst never ends the session.</summary>
internal static class RateTests
{
    public static IEnumerable<Test> All() =>
    [
        new("rate: it is the welcome's", () => Rate(gate: 1001, own: null, allowed: 1000)),
        new("rate: an older gate's is 200", () => Rate(gate: 0, own: null, allowed: 198)),
        new("rate: the login can lower it", () => Rate(gate: 1001, own: 51, allowed: 50)),
        new("rate: the login cannot raise it", () => Rate(gate: 51, own: 1001, allowed: 50)),
        new("rate: calls that the network holds back are charged when they are confirmed", DelayedBurst),
        new("rate: calls that a handover abandons are charged too", AbandonedBurst),
        new("rate: a resume starts the bucket afresh, and counts the calls that go again", Resume),
    ];

    /// <summary>Sends until the client refuses, and returns how many calls went.</summary>
    private static int SendAll(Script script, bool confirmEach = false)
    {
        for (var count = 0; count < 5000; count++)
        {
            try
            {
                script.Client.Send("Do", Value.Map());
            }
            catch (RefusalException refusal)
            {
                Check.Equal(("too_many_calls", CallOutcome.NotRun), (refusal.Code, refusal.Outcome));
                return count;
            }
            if (confirmEach) ConfirmLast(script);
        }
        throw new CheckFailedException("no call was refused");
    }

    private static void ConfirmLast(Script script) =>
        script.Receive(Messages.Ran(new Fields(script.Connection.Sent[^1]).Message(2).Number(2)));

    private static void Rate(uint gate, int? own, int allowed)
    {
        using var script = new Script(new Login { CallsPerSecond = own });
        script.Receive(Messages.Welcome(callsPerSecond: gate));
        script.Receive(Messages.FirstFrame(Part.Base));
        Check.Equal(1900, SendAll(script, confirmEach: true));
        script.Wait(1);
        Check.Equal(allowed, SendAll(script, confirmEach: true));
    }

    private static void DelayedBurst()
    {
        using var script = Script.Ready();
        Check.Equal(1000, SendAll(script));
        script.Wait(6);
        ConfirmLast(script);
        // For all that the client knows, the gate has only just counted the first thousand.
        Check.Equal(900, SendAll(script));
    }

    private static void AbandonedBurst()
    {
        using var script = Script.Ready();
        script.Receive(Messages.Control(1, 2));
        script.Receive(Messages.FirstFrame(Part.Avatar, 2));
        Check.Equal(1000, SendAll(script));
        script.Wait(6);
        script.Receive(Messages.Control(2, 1));
        Check.Equal(900, SendAll(script));
    }

    private static void Resume()
    {
        using var script = Script.Ready();
        Check.Equal(1000, SendAll(script));
        ConfirmLast(script);
        Check.Equal(900, SendAll(script));
        script.Break();
        script.Receive(Messages.Welcome(callsPerSecond: 11));
        Check.Equal(1000, SendAll(script, confirmEach: true));
        script.Wait(1);
        Check.Equal(10, SendAll(script, confirmEach: true));
    }
}
