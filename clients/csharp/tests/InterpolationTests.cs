using System.Text.Json.Nodes;
using Cellmesh.State;
using Cellmesh.Wire;

namespace Cellmesh.Tests;

internal static class InterpolationTests
{
    public static IEnumerable<Test> All(string root) =>
    [
        .. Vectors.Cases(root, "playback").Select(each => new Test($"vectors/playback: {each["name"]}", () => Play(each))),
        new("interpolation: it trails by two ticks, waits for a late frame and never runs backwards", Trails),
        new("interpolation: a first step takes one tick, and turns the short way", FirstStep),
        new("interpolation: a track keeps its last 32 poses", KeepsLastPoses),
        new("interpolation: at a high rate a track keeps a second of poses, which is twice the longest delay", KeepsASecond),
    ];

    private static void Play(JsonNode vector)
    {
        var timeline = new Timeline(new SpaceInfo { TickHz = (int)vector["tick_hz"]! });
        foreach (var step in vector["steps"].Items())
        {
            var micros = (long)Math.Round((double)step["at_ms"]! * 1000);
            if (step["frame_tick"] is { } tick)
            {
                timeline.Observe((ulong)tick, micros);
                continue;
            }

            timeline.Advance(micros);
            Check.That(Math.Abs(timeline.Shown - (double)step["drawn_tick"]!) < 1e-6, $"{timeline.Shown} is drawn in {step}");
        }
    }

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

    private static void KeepsLastPoses()
    {
        var (timeline, track) = Start();
        for (var step = 1; step <= 70; step++)
        {
            timeline.Observe(100 + (ulong)step, step * 100_000);
            track.Add(new Move { X = 2 });
        }

        var drawn = new List<double>();
        foreach (var millis in new[] { 1000, 4150, 6550, 8000 })
        {
            timeline.Advance(millis * 1000);
            drawn.Add(track.Shown.X);
        }
        Check.Same([39, 39.5, 63.5, 70], drawn);
    }

    private static void KeepsASecond()
    {
        foreach (var tickHz in new[] { 60, 240 })
        {
            var timeline = new Timeline(new SpaceInfo { TickHz = tickHz, Precision = 1 });
            timeline.Observe(0, 0);
            var track = new Track(timeline, default);
            for (var tick = 1; tick <= 3 * tickHz; tick++)
            {
                timeline.Observe((ulong)tick, tick * 1_000_000L / tickHz);
                track.Add(new Move { X = 1 });
            }

            timeline.Advance(2_050_000);
            Check.That(Math.Abs(track.Shown.X - (2.05 * tickHz - 2)) < 0.001, $"{track.Shown} is drawn at {tickHz} Hz");
        }
    }

    private static void FirstStep()
    {
        var (timeline, track) = Start(facing: 240);
        for (var step = 1; step <= 10; step++) timeline.Observe(100 + (ulong)step, step * 100_000);
        track.Add(new Move { Z = 8, Facing = 16 });
        timeline.Advance(1_100_000);
        Check.Near(0, track.Shown.Z);
        timeline.Advance(1_175_000);
        Check.Near(3, track.Shown.Z);
        Check.Near(8 * Math.PI / 128, track.Shown.Facing);
    }
}
