#nullable enable

namespace Cellmesh.Motion
{
    /// <summary>Another body, which blocks a <see cref="Walker"/>.</summary>
    public readonly struct Circle
    {
        /// <summary>All three are in metres.</summary>
        public Circle(float x, float z, float radius)
        {
            X = x;
            Z = z;
            Radius = radius;
        }

        /// <summary>Of its centre.</summary>
        public float X { get; }

        /// <summary>Of its centre.</summary>
        public float Z { get; }

        /// <summary>In metres.</summary>
        public float Radius { get; }
    }
}
