#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using Cellmesh.Wire;

    /// <summary>The recent poses of one entity.</summary>
    internal sealed class Track
    {
        private const int SamplesMax = 32;
        private readonly Timeline timeline;
        private readonly List<(ulong Tick, Pose Pose)> samples = new List<(ulong, Pose)>();

        public Track(Timeline timeline, Pose pose)
        {
            this.timeline = timeline;
            samples.Add((timeline.Newest, pose));
        }

        public Position Newest => At(double.PositiveInfinity);
        public Position Shown => At(timeline.Shown);

        public void Add(Move move)
        {
            var (tick, pose) = samples[^1];
            // An entity that stood still sent nothing, and its first step must not be spread over that wait.
            if (timeline.Newest > tick + 1) samples.Add((timeline.Newest - 1, pose));
            samples.Add((timeline.Newest, move.From(pose)));
            samples.RemoveRange(0, Math.Max(0, samples.Count - SamplesMax));
        }

        private Position At(double tick)
        {
            var next = samples.Count;
            while (next > 0 && samples[next - 1].Tick > tick) next--;
            var (start, from) = samples[Math.Max(next - 1, 0)];
            var (end, to) = samples[Math.Min(next, samples.Count - 1)];
            var share = start == end ? 0 : (tick - start) / (end - start);
            double Along(double first, double last) => (first + (last - first) * share) * timeline.Precision;
            var turn = (sbyte)(to.Facing - from.Facing);
            var facing = (from.Facing + turn * share + 256) % 256;
            return new Position(Along(from.X, to.X), Along(from.Y, to.Y), Along(from.Z, to.Z), facing / 128 * Math.PI);
        }
    }
}
