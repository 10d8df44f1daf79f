#nullable enable

namespace Cellmesh.State
{
    using System.Collections.Generic;
    using Cellmesh.Wire;

    /// <summary>One part of an entity, as one series of frames shows it.</summary>
    internal sealed class PartState
    {
        public readonly Replica Replica;

        /// <summary>From the schema of that series.</summary>
        public readonly Kind Kind;
        public readonly Track? Track;
        public readonly Dictionary<Field, Value> Values = new Dictionary<Field, Value>();

        public PartState(Replica replica, Kind kind, Track? track)
        {
            Replica = replica;
            Kind = kind;
            Track = track;
        }
    }
}
