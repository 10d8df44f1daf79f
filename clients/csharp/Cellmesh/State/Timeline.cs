#nullable enable

namespace Cellmesh.State
{
    using System;

    /// <summary>Maps local time to the ticks of one space.</summary>
    internal sealed class Timeline
    {
        /// <summary>Playback trails the newest frame by this much, so that a frame that is a tick late goes unseen.</summary>
        private const double DelayTicks = 2;
        private const double Smoothing = 0.1;

        /// <summary>A frame this far off its time is a stall or a rollback, which smoothing would take too long to follow.</summary>
        private const double ResyncMicros = 500_000;
        private readonly double tickMicros;

        /// <summary>The local time at which tick 0 would have arrived.</summary>
        private double originMicros = double.PositiveInfinity;

        public Timeline(SpaceInfo space) => (tickMicros, Precision) = (1e6 / space.TickHz, space.Precision);

        public double Precision { get; }
        public ulong Newest { get; private set; }
        public double Shown { get; private set; } = double.NegativeInfinity;

        public void Observe(ulong tick, long arrivalMicros)
        {
            var origin = arrivalMicros - tick * tickMicros;
            originMicros = Math.Abs(origin - originMicros) > ResyncMicros
                ? origin : originMicros + (origin - originMicros) * Smoothing;
            Newest = tick;
        }

        /// <summary>It waits for a late frame rather than guess, and does not run backwards after one.</summary>
        public void Advance(long nowMicros) =>
            Shown = Math.Min(Newest, Math.Max(Shown, (nowMicros - originMicros) / tickMicros - DelayTicks));
    }
}
