#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using Cellmesh.Wire;

    /// <summary>The recent poses of one entity, by tick. It is drawn between two of them, and never extrapolated.</summary>
    internal sealed class Track
    {
        private const int SamplesMax = 32;

        /// <summary><see cref="Pose.Facing"/> is in 256ths of a turn.</summary>
        private const int FullTurn = 256;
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
            var (previousTick, pose) = samples[^1];

            // If the entity stood still until the last tick, say so. Otherwise its step would be spread over the whole wait.
            if (timeline.Newest > previousTick + 1) samples.Add((timeline.Newest - 1, pose));

            samples.Add((timeline.Newest, move.ApplyTo(pose)));
            samples.RemoveRange(0, Math.Max(0, samples.Count - SamplesMax));
        }

        private static double Lerp(double from, double to, double fraction) => from + (to - from) * fraction;

        /// <summary>Turns the short way round, and gives the result in radians.</summary>
        private static double LerpFacing(byte from, byte to, double fraction)
        {
            var shortestTurn = (sbyte)(to - from);
            var facing = (from + shortestTurn * fraction + FullTurn) % FullTurn;
            return facing / FullTurn * 2 * Math.PI;
        }

        private Position At(double tick)
        {
            var next = samples.Count;
            while (next > 0 && samples[next - 1].Tick > tick) next--;

            var from = samples[Math.Max(next - 1, 0)];
            var to = samples[Math.Min(next, samples.Count - 1)];
            var fraction = from.Tick == to.Tick ? 0 : (tick - from.Tick) / (to.Tick - from.Tick);

            return new Position(
                Lerp(from.Pose.X, to.Pose.X, fraction) * timeline.Precision,
                Lerp(from.Pose.Y, to.Pose.Y, fraction) * timeline.Precision,
                Lerp(from.Pose.Z, to.Pose.Z, fraction) * timeline.Precision,
                LerpFacing(from.Pose.Facing, to.Pose.Facing, fraction));
        }
    }
}
