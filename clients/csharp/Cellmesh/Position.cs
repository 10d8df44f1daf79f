#nullable enable

namespace Cellmesh
{
    using System;

    /// <summary>Where an entity is, in metres with y up.</summary>
    public readonly struct Position
    {
        /// <summary>Rounds each number to a float.</summary>
        public Position(double x, double y, double z, double facing = 0)
        {
            X = (float)x;
            Y = (float)y;
            Z = (float)z;
            Facing = (float)facing;
        }

        /// <summary>Along the ground.</summary>
        public float X { get; }

        /// <summary>The height.</summary>
        public float Y { get; }

        /// <summary>Along the ground.</summary>
        public float Z { get; }

        /// <summary>In radians: 0 faces +z, and a quarter turn faces +x.</summary>
        public float Facing { get; }

        /// <inheritdoc/>
        public override string ToString() => FormattableString.Invariant($"({X}, {Y}, {Z}) facing {Facing}");
    }
}
