#nullable enable

namespace Cellmesh.State
{
    using System.Collections.Generic;
    using System.IO;
    using Cellmesh.Wire;

    /// <summary>What one series of frames has told of one entity.</summary>
    internal sealed class Sighting
    {
        public readonly Replica Replica;
        public readonly Kind Kind;
        public readonly Track? Track;
        public readonly Dictionary<Field, Value> Values = new Dictionary<Field, Value>();

        public Sighting(Replica replica, Kind kind, Track? track) => (Replica, Kind, Track) = (replica, kind, track);
    }

    /// <summary>The frames from one part of one entity.</summary>
    internal sealed class Series
    {
        public readonly Dictionary<uint, Sighting> Sightings = new Dictionary<uint, Sighting>();
        public Schema? Schema;

        public Replica? Source => Sightings.GetValueOrDefault(0u)?.Replica;

        public Sighting this[uint shortId] =>
            Sightings.GetValueOrDefault(shortId) ?? throw new InvalidDataException($"short id {shortId} is not in view");

        public ExposedCall? FindCall(string name) => Sightings.GetValueOrDefault(0u)?.Kind.Calls.GetValueOrDefault(name);
    }
}
