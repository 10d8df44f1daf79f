#nullable enable

namespace Cellmesh
{
    using System.Collections.Generic;
    using Cellmesh.State;

    /// <summary>An entity as this client sees it. After the client stops seeing the entity, it keeps its last values.</summary>
    public sealed class Replica
    {
        internal Replica(EntityId id, string kind)
        {
            Id = id;
            Kind = kind;
        }

        /// <summary>Its id.</summary>
        public EntityId Id { get; }

        /// <summary>The name of its kind.</summary>
        public string Kind { get; }

        /// <summary>The newest position that the server has sent. Null outside a space.</summary>
        public Position? Position => Track?.Newest;

        /// <summary>Where to draw it, as of the last poll: between frames, two or more ticks behind. Null outside a space.</summary>
        public Position? SmoothPosition => Track?.Shown;

        /// <summary>One for each series of frames that shows this entity.</summary>
        internal List<PartState> Parts { get; } = new List<PartState>(1);

        private Track? Track => Parts.Find(state => state.Track is not null)?.Track;

        /// <summary>A field, or null if this client does not see it. Later polls edit its lists and maps in place.</summary>
        public Value? Get(string component, string field)
        {
            foreach (var state in Parts)
            {
                foreach (var (known, value) in state.Values)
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
            foreach (var state in Parts)
            {
                foreach (var (known, value) in state.Values)
                {
                    if (known.Component != component) continue;

                    fields ??= new Dictionary<Value, Value>();
                    fields.TryAdd(known.Name, value);
                }
            }
            return fields is null ? null : new Value(fields);
        }
    }
}
