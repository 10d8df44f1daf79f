using Cellmesh.State;
using Cellmesh.Wire;

namespace Cellmesh.Tests;

internal static class SkippedTickTests
{
    private const ulong Resume = 1;
    private const ulong SkipTicks = 2;
    private const long TickMicros = 100_000;

    public static IEnumerable<Test> All() =>
    [
        new("skipped ticks: each Hello offers them", AlwaysOffered),
        new("skipped ticks: the Welcome says which ticks can follow", TicksThatFollow),
        new("skipped ticks: each Welcome says so afresh", EachWelcomeCounts),
        new("skipped ticks: they do not allow a resume", NoResume),
        new("skipped ticks: playback is even at a lower rate, and stops at the newest frame", EvenPlayback),
        new("skipped ticks: an entity with no entry stood still until that frame", StoodStill),
        new("skipped ticks: playback waits when the delay grows, and catches up slowly when it shrinks", DelayChanges),
        new("skipped ticks: the delay is a tick more than the gap between frames, from 2 to 12", Delays),
    ];

    /// <summary>The player is at the origin at tick 100. Tick t is due at t * <see cref="TickMicros"/>.</summary>
    private static Script InSpace(ulong capabilities)
    {
        var script = new Script { NowMicros = 100 * TickMicros };
        Welcome(script, capabilities);
        return script;
    }

    private static void Welcome(Script script, ulong capabilities)
    {
        script.Receive(Messages.Welcome(capabilities: capabilities, canResume: (capabilities & Resume) != 0));
        script.Receive(Messages.FirstFrame(Part.Base));
        script.Receive(Messages.EnterSpace(100));
    }

    private static void Frame(Script script, ulong tick, byte x = 0)
    {
        script.NowMicros = Math.Max(script.NowMicros, (long)tick * TickMicros);
        script.Receive(Messages.Tick(tick, x));
    }

    /// <summary>Where the player is drawn when each of the ticks is due.</summary>
    private static List<double> DrawnAt(Script script, params double[] ticks)
    {
        var drawn = new List<double>();
        foreach (var tick in ticks)
        {
            script.NowMicros = (long)(tick * TickMicros);
            script.Game.Poll();
            drawn.Add(script.Client.Player!.SmoothPosition!.Value.X);
        }
        return drawn;
    }

    private static ulong Offered(Script script) => new Fields(script.Connection.Hello).Message(1).Number(2);

    private static void AlwaysOffered()
    {
        using var withoutResume = new Script(new Login { ResumeFor = TimeSpan.Zero });
        Check.Equal(2ul, Offered(withoutResume));

        using var script = Script.Ready();
        Check.Equal(3ul, Offered(script));
        script.Break();
        Check.Equal(3ul, Offered(script));
    }

    private static void TicksThatFollow()
    {
        (ulong, ulong, string?)[] cases =
        [
            (SkipTicks, 101, null),
            (SkipTicks, 5000, null),
            (SkipTicks, 100, "bad_message"),
            (SkipTicks, 99, "bad_message"),
            (Resume, 101, null),
            (Resume, 102, "bad_message"),
        ];
        foreach (var (capabilities, tick, closeCode) in cases)
        {
            using var script = InSpace(capabilities);
            Frame(script, tick);
            Check.Equal(closeCode, script.Game.End?.Code, $"tick {tick} with capabilities {capabilities}");
        }
    }

    private static void EachWelcomeCounts()
    {
        using var script = InSpace(Resume);
        script.Break();
        Welcome(script, Resume | SkipTicks);
        Frame(script, 102);
        Check.That(script.Client.IsConnected);

        script.Break();
        Welcome(script, Resume);
        Frame(script, 102);
        Check.Equal("bad_message", script.Game.End?.Code);
    }

    private static void NoResume()
    {
        using var script = InSpace(SkipTicks);
        script.Break();
        Check.Equal("connection_lost", script.Game.End?.Code);
    }

    private static void EvenPlayback()
    {
        using var script = InSpace(SkipTicks);
        Frame(script, 104, x: 8);
        Check.Same([0, 0, 2, 4], DrawnAt(script, 104, 105, 106, 107));
        Frame(script, 108, x: 8);
        Check.Same([6, 8, 10, 12], DrawnAt(script, 108, 109, 110, 111));
        Frame(script, 112, x: 8);
        Check.Same([14, 16, 23, 24, 24], DrawnAt(script, 112, 113, 116.5, 117, 200));
    }

    private static void StoodStill()
    {
        using var script = InSpace(SkipTicks);
        Frame(script, 104);
        Frame(script, 108, x: 8);
        Check.Same([0, 0, 2, 4], DrawnAt(script, 108, 109, 110, 111));
    }

    private static void DelayChanges()
    {
        using var script = InSpace(SkipTicks);
        Frame(script, 101, x: 2);
        Check.Same([0, 2, 2], DrawnAt(script, 102, 103, 104));
        Frame(script, 105, x: 8);
        Check.Same([2, 2, 2], DrawnAt(script, 105, 105.5, 106));
        Frame(script, 106, x: 2);

        // The delay has fallen from 5 ticks to 4.9.
        Check.Same([2.2f, 4.2f], DrawnAt(script, 106, 107));
    }

    private static void Delays()
    {
        ulong[][] cases = [[100], [99, 100], [98, 100], [90, 100], [89, 100], [88, 100], [0, 100]];
        var delays = new List<double>();
        foreach (var ticks in cases)
        {
            var timeline = new Timeline(new SpaceInfo { TickHz = 10 });
            foreach (var tick in ticks) timeline.Observe(tick, (long)tick * TickMicros);
            timeline.Advance(100 * TickMicros);
            delays.Add(100 - timeline.Shown);
        }
        Check.Same([2, 2, 3, 11, 12, 12, 12], delays);
    }
}
