#nullable enable

namespace Cellmesh.State
{
    using System;
    using Cellmesh.Wire;

    // Paces calls with a token bucket, because a gate ends the session of a client that exceeds its rate.
    //
    // | State of a call        | Its token                                |
    // |------------------------|------------------------------------------|
    // | unconfirmed            | Is reserved, and does not refill         |
    // | confirmed or abandoned | Is spent, and refills at the gate's rate |
    //
    // A token is not spent when its call is sent, because the network may delay that call until it reaches the gate together
    // with later ones. Once the call is confirmed, the gate has certainly counted it.
    //
    // Invariant: reserved tokens, and spent ones that have not refilled, add up to at most BurstMax.
    internal sealed class RateLimit
    {
        /// <summary>The size of the bucket. It leaves some of the gate's burst for the hello and the pings.</summary>
        private const int BurstMax = Limit.CallsBurst - 100;

        /// <summary>How long one token takes to refill.</summary>
        private readonly long microsPerToken;

        /// <summary>When all spent tokens will have refilled.</summary>
        private long refilledAtMicros = long.MinValue;

        public RateLimit(uint gatePerSecond, int? ownPerSecond)
        {
            double perSecond = gatePerSecond == 0 ? Limit.DefaultCallsPerSecond : gatePerSecond;
            if (ownPerSecond is int own) perSecond = Math.Min(perSecond, own);

            // The gate's rate counts pings too, and those take one message a second.
            microsPerToken = (long)Math.Ceiling(1e6 / Math.Max(perSecond - 1, 0.1));
        }

        public void Charge(int calls, long nowMicros) =>
            refilledAtMicros = Math.Max(refilledAtMicros, nowMicros) + microsPerToken * calls;

        public bool AllowsCall(int unconfirmed, long nowMicros)
        {
            var refillMicros = Math.Max(refilledAtMicros, nowMicros) - nowMicros;
            return refillMicros + microsPerToken * (unconfirmed + 1) <= microsPerToken * BurstMax;
        }
    }
}
