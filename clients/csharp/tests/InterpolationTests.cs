using Cellmesh.State;
using Cellmesh.Wire;

namespace Cellmesh.Tests;

internal static class InterpolationTests
{
    public static IEnumerable<Test> All() =>
    [
        new("interpolation: it trails by two ticks, waits for a late frame and never runs backwards", Trails),
        new("interpolation: a first step takes one tick, and turns the short way", FirstStep),
    ];

    private static (Timeline, Track) Start(byte facing = 0)
    {
        var timeline = new Timeline(new SpaceInfo { TickHz = 10, Precision = 0.5f });
        timeline.Observe(100, 0);
        return (timeline, new Track(timeline, new Pose { Facing = facing }));
    }

    private static void Trails()
    {
        var (timeline, track) = Start();
        float XAt(long millis)
        {
            timeline.Advance(millis * 1000);
            return track.Shown.X;
        }
        Check.Near(0, XAt(0));
        for (var step = 1; step <= 3; step++)
        {
            timeline.Observe(100 + (ulong)step, step * 100_000);
            track.Add(new Move { X = 2 });
        }
        Check.Near(3, track.Newest.X);
        Check.Near(1.5, XAt(350));
        Check.Near(3, XAt(2000));
        timeline.Observe(104, 2_000_000);
        track.Add(new Move { X = 2 });
        Check.Near(3, XAt(2000));
        Check.Near(3.5, XAt(2150));
    }

    private static void FirstStep()
    {
        var (timeline, track) = Start(facing: 240);
        timeline.Observe(110, 1_000_000);
        track.Add(new Move { Z = 8, Facing = 16 });
        timeline.Advance(1_100_000);
        Check.Near(0, track.Shown.Z);
        timeline.Advance(1_175_000);
        Check.Near(3, track.Shown.Z);
        Check.Near(8 * Math.PI / 128, track.Shown.Facing);
    }
}
