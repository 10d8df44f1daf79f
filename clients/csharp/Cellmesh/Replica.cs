#nullable enable

namespace Cellmesh
{
    using System.Collections.Generic;
    using Cellmesh.State;

    /// <summary>An entity, with all that this client sees of its parts. One that it sees no more keeps its last values.</summary>
    public sealed class Replica
    {
        internal Replica(EntityId id, string kind) => (Id, Kind) = (id, kind);

        /// <summary>Its id.</summary>
        public EntityId Id { get; }

        /// <summary>The name of its kind.</summary>
        public string Kind { get; }

        /// <summary>The newest that the server has sent. Null outside a space.</summary>
        public Position? Position => Track?.Newest;

        /// <summary>Where to draw it, as of the last poll: between two frames, and two ticks behind. Null outside a space.</summary>
        public Position? SmoothPosition => Track?.Shown;

        internal List<Sighting> Sightings { get; } = new List<Sighting>(1);

        private Track? Track => Sightings.Find(sighting => sighting.Track is not null)?.Track;

        /// <summary>A field, or null if this client does not see it. Later polls edit its lists and maps in place.</summary>
        public Value? Get(string component, string field)
        {
            foreach (var sighting in Sightings)
            {
                foreach (var (known, value) in sighting.Values)
                {
                    if (known.Name == field && known.Component == component) return value;
                }
            }
            return null;
        }

        /// <summary>A struct of the component's fields that this client sees, or null if it sees none.</summary>
        public Value? Get(string component)
        {
            Dictionary<Value, Value>? fields = null;
            foreach (var sighting in Sightings)
            {
                foreach (var (known, value) in sighting.Values)
                {
                    if (known.Component == component) (fields ??= new Dictionary<Value, Value>()).TryAdd(known.Name, value);
                }
            }
            return fields is null ? null : new Value(fields);
        }
    }
}
