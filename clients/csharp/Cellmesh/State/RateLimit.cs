#nullable enable

namespace Cellmesh.State
{
    using System;

    /// <summary>
    /// A token bucket that keeps a client's calls within the gate's rate, beyond which the gate would end the session.
    /// The network may hold a call back, so that it reaches the gate together with later ones. A call is therefore charged
    /// only when it is confirmed, by which time the gate has counted it. Until then it keeps a token reserved.
    /// </summary>
    internal sealed class RateLimit
    {
        /// <summary>The rate of a gate whose welcome names none.</summary>
        private const uint DefaultPerSecond = 200;

        /// <summary>A gate's burst is 2,000 messages, of which the hello and the pings need some.</summary>
        private const int BurstMax = 1900;
        private readonly long gapMicros;

        /// <summary>When the bucket will be full again.</summary>
        private long paidUntilMicros = long.MinValue;

        public RateLimit(uint gatePerSecond, int? ownPerSecond)
        {
            double perSecond = gatePerSecond == 0 ? DefaultPerSecond : gatePerSecond;
            if (ownPerSecond is int own) perSecond = Math.Min(perSecond, own);

            // One message a second is a ping.
            gapMicros = (long)Math.Ceiling(1e6 / Math.Max(perSecond - 1, 0.1));
        }

        public void Charge(int calls, long nowMicros) => paidUntilMicros = Math.Max(paidUntilMicros, nowMicros) + gapMicros * calls;

        public bool AllowsCall(int unconfirmed, long nowMicros) =>
            Math.Max(paidUntilMicros, nowMicros) + gapMicros * (unconfirmed + 1) <= nowMicros + gapMicros * BurstMax;
    }
}
