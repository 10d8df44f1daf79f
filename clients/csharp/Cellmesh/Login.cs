#nullable enable

namespace Cellmesh
{
    using System;
    using System.Security.Cryptography.X509Certificates;

    /// <summary>Who logs in, and how. With neither token it is a new guest; with both, the identity is linked to the guest.</summary>
    public sealed class Login
    {
        /// <summary>The name that the player asks for, in at most 64 bytes.</summary>
        public string? Name { get; set; }

        /// <summary>An earlier <see cref="Client.GuestToken"/>.</summary>
        public string? GuestToken { get; set; }

        /// <summary>A JWT from the studio's identity provider.</summary>
        public string? IdToken { get; set; }

        /// <summary>How long to try to resume when the connection breaks. With zero it never does.</summary>
        public TimeSpan ResumeFor { get; set; } = TimeSpan.FromSeconds(60);

        /// <summary>A lower rate than the gate's own, beyond which calls are refused here. It cannot raise the gate's.</summary>
        public int? CallsPerSecond { get; set; }

        /// <summary>The one certificate that a gate may show although it fails the system's checks, as a self-signed one does.</summary>
        public X509Certificate? TrustedCertificate { get; set; }

        internal Login Copy() => (Login)MemberwiseClone();
    }
}
