#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using Cellmesh.Wire;

    /// <summary>The recent poses of one entity, by tick. It is drawn between two of them, and never extrapolated.</summary>
    internal sealed class Track
    {
        private const int RingSizeMin = 32;

        /// <summary><see cref="Pose.Facing"/> is in 256ths of a turn.</summary>
        private const int FullTurn = 256;
        private readonly Timeline timeline;
        private readonly int ringSize;

        /// <summary>A ring buffer. It grows as needed, because many entities never move.</summary>
        private readonly List<(ulong Tick, Pose Pose)> samples = new List<(ulong, Pose)>();

        /// <summary>Where the oldest sample is in <see cref="samples"/>.</summary>
        private int oldest;

        public Track(Timeline timeline, Pose pose)
        {
            this.timeline = timeline;
            // Twice the longest delay, because a burst of early frames leaves playback further behind than its delay.
            ringSize = (int)Math.Clamp(2 * Math.Ceiling(timeline.LongestDelayTicks) + 1, RingSizeMin, int.MaxValue);
            samples.Add((timeline.Newest, pose));
        }

        public Position Newest => At(double.PositiveInfinity);
        public Position Shown => At(timeline.Shown);

        public void Add(Move move)
        {
            var (sampledTick, pose) = Sample(samples.Count - 1);

            // If the entity stood still until the previous frame, say so. Otherwise its step would span the whole wait.
            if (timeline.Previous > sampledTick) Push(timeline.Previous, pose);

            Push(timeline.Newest, move.ApplyTo(pose));
        }

        private static double Lerp(double from, double to, double fraction) => from + (to - from) * fraction;

        /// <summary>Turns the short way round, and gives the result in radians.</summary>
        private static double LerpFacing(byte from, byte to, double fraction)
        {
            var shortestTurn = (sbyte)(to - from);
            var facing = (from + shortestTurn * fraction + FullTurn) % FullTurn;
            return facing / FullTurn * 2 * Math.PI;
        }

        private void Push(ulong tick, Pose pose)
        {
            if (samples.Count < ringSize)
            {
                samples.Add((tick, pose));
                return;
            }

            samples[oldest] = (tick, pose);
            oldest = (oldest + 1) % ringSize;
        }

        /// <summary>The index counts from the oldest sample.</summary>
        private (ulong Tick, Pose Pose) Sample(int index) => samples[(oldest + index) % ringSize];

        private Position At(double tick)
        {
            var next = samples.Count;
            while (next > 0 && Sample(next - 1).Tick > tick) next--;

            var from = Sample(Math.Max(next - 1, 0));
            var to = Sample(Math.Min(next, samples.Count - 1));
            var fraction = from.Tick == to.Tick ? 0 : (tick - from.Tick) / (to.Tick - from.Tick);

            return new Position(
                Lerp(from.Pose.X, to.Pose.X, fraction) * timeline.Precision,
                Lerp(from.Pose.Y, to.Pose.Y, fraction) * timeline.Precision,
                Lerp(from.Pose.Z, to.Pose.Z, fraction) * timeline.Precision,
                LerpFacing(from.Pose.Facing, to.Pose.Facing, fraction));
        }
    }
}
