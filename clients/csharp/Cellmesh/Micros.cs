#nullable enable

namespace Cellmesh
{
    using System;
    using System.Diagnostics;

    /// <summary>The SDK counts time in microseconds, as the protocol does. .NET Standard has no conversions for them.</summary>
    internal static class Micros
    {
        private const long TicksPerMicro = TimeSpan.TicksPerMillisecond / 1000;

        /// <summary>The local monotonic clock.</summary>
        public static long Now() => (long)(Stopwatch.GetTimestamp() * (1e6 / Stopwatch.Frequency));

        public static long Of(TimeSpan span) => span.Ticks / TicksPerMicro;

        public static TimeSpan ToTimeSpan(long micros) => TimeSpan.FromTicks(micros * TicksPerMicro);
    }
}
