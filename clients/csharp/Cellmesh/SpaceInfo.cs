#nullable enable

namespace Cellmesh
{
    /// <summary>The space that the player is in.</summary>
    public sealed class SpaceInfo
    {
        internal SpaceInfo()
        {
        }

        /// <summary>Its name, or that of its template.</summary>
        public string Name { get; internal set; } = "";

        /// <summary>The space's own entity, which tells spaces of one name apart.</summary>
        public EntityId Entity { get; internal set; }

        /// <summary>How many ticks it has in a second.</summary>
        public int TickHz { get; internal set; }

        /// <summary>The smallest step of a position, in metres.</summary>
        public float Precision { get; internal set; }

        /// <summary>How far the player sees, in metres.</summary>
        public float ViewRadius { get; internal set; }

        /// <summary>Whether the server can judge a call by what this client had drawn.</summary>
        public bool Rewinds { get; internal set; }
    }
}
